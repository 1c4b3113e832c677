sources += files('announce.c', 'app.c', 'bypass.c', 'recognise.c', 'record.c', 'sweep.c', 'tcp_audit.c', 'tcp_data.c', 'tcp_holes.c', 'tcp_order.c', 'tcp_state.c', 'tracker.c', 'tracking.c')
