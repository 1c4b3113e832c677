unit_tests += {'websocket': files('websocket.c') + dialogue}
