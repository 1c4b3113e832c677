unit_tests += {'mqtt': files('mqtt.c') + dialogue}
