#!/bin/sh
# embed.sh NAME FILE prints C that defines NAME as a string with the bytes of FILE.
set -eu
bytes=$(od -An -v -tu1 "$2")
echo "const unsigned char $1[] = {"
echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
echo '0};'
