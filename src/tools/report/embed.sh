#!/bin/sh
# embed.sh NAME FILE... prints C that defines NAME as a string with the bytes of the files.
set -eu
name=$1
shift
bytes=$(od -An -v -tu1 "$@")
echo "const unsigned char ${name}[] = {"
echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
echo '0};'
