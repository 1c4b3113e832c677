sources += files('dnp3.c', 'eve.c', 'objects.c', 'variations.c')
protocols += {'dnp3': ['dnp3']}
