sources += files('rows.c')
if opencl.found()
  sources += files('book.c', 'line.c', 'signs.c', 'station.c', 'trip.c')
  kernels = ''
  foreach part : ['../match/walk.h', '../detect/anchor_key.h', '../../include/sounder/digest.h',
                  'layout.h', 'state.cl', 'decode.cl', 'flows.cl', 'order.cl', 'search.cl']
    kernels += import('fs').read(part)
  endforeach
  kernels = kernels.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  configure_file(output: 'kernel_source.h', configuration: {'KERNEL_SOURCE': '"' + kernels + '"'})
endif
