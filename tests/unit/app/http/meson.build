foreach name : ['http1', 'http_body', 'http_codec', 'http2', 'file']
  unit_tests += {name: files(name + '.c', 'wire.c')}
endforeach
unit_tests += {'http_keywords': files('keywords.c', '../../rules/loading.c')}
