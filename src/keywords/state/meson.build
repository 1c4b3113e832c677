sources += files('flow_variables.c', 'flowbits.c', 'geoip.c', 'iprep.c', 'list_file.c',
                 'list_json.c', 'options.c', 'order.c', 'shared.c', 'threshold.c', 'uses.c')
libraries += dependency('jansson')
maxminddb = dependency('libmaxminddb', required: get_option('geoip'))
if maxminddb.found()
  libraries += maxminddb
endif
geoip_config = configuration_data()
geoip_config.set('HAVE_MAXMINDDB', maxminddb.found())
configure_file(output: 'optional.h', configuration: geoip_config)
