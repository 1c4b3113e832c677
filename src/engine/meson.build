sources += files('batches.c', 'device_queues.c', 'engine.c', 'hot_flows.c', 'intake.c', 'jobs.c',
                 'notes.c', 'parcel.c', 'producer.c', 'retire.c', 'worker.c')
sources += files('inquiry.c')
sources += files('overflow.c')
