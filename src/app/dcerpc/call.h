/* The bytes of BUFFER_DCERPC_CALL, which the parser writes and keywords and logs read. */
#pragma once

enum { UUID_LENGTH = 16 };

/* Offsets. Numbers are big-endian. */
enum {
    CALL_INTERFACE = 0, /* the UUID, in the order in which it is written as text */
    CALL_VERSION = 16,  /* major, 2 bytes */
    CALL_OPERATION = 18,
    CALL_IDENTIFIER = 20, /* 4 bytes */
    CALL_FLAGS = 24,
    CALL_LENGTH = 25,
};

enum call_flag {
    CALL_HAS_INTERFACE = 1 << 0,
    CALL_HAS_OPERATION = 1 << 1,
    CALL_FIRST_FRAGMENT = 1 << 2, /* the stub data begins at the call's beginning */
    CALL_RESPONSE = 1 << 3,
};
