sources += files('association.c', 'datagram.c', 'dcerpc.c', 'records.c', 'stub.c')
protocols += {'dcerpc': ['dcerpc']}
