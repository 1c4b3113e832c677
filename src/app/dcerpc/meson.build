sources += files('association.c', 'datagram.c', 'dcerpc.c', 'stub.c')
protocols += {'dcerpc': ['dcerpc']}
