/* Jansson, less the two constructors whose names our JSON writer has. */
#pragma once

#define json_string jansson_string
#define json_real jansson_real
#include <jansson.h>
#undef json_string
#undef json_real
