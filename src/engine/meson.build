sources += files('engine.c', 'hot_flows.c', 'jobs.c', 'notes.c', 'device_queues.c', 'parcel.c', 'producer.c',
                 'retire.c', 'worker.c')
