unit_tests += {'rpc_keywords': files('keywords.c')}
