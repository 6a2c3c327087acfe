#!/usr/bin/env bash
# usage: constants.sh CFLAGS...
# Prints Ck.java: the error codes, and each constant that the sources use, from the C headers.
set -euo pipefail

preprocess() { "${CC:-cc}" "$@" -imacros p11-kit/pkcs11.h -imacros include/warphsm.h -E -P -; }

errors=$(preprocess "$@" -dM </dev/null | grep -oP '^#define \KCKR_(?!VENDOR)\w+' | sort)
used=$(grep -rohP '\bCk\.\KCK\w+' providers/java/io)

{
	echo 'package io.github.warphsm;'
	echo 'final class Ck {'
	printf '%s\n' "$errors" "$used" | sort -u | sed 's/.*/static final long JAVA_& = &;/'
	echo 'static String errorName(long code) {'
	sed 's/.*/if (code == JAVA_&) return "&";/' <<<"$errors"
	echo 'return "CKR_0x" + Long.toHexString(code); } }'
} | preprocess "$@" | sed -E 's/JAVA_//; s/([0-9A-Fa-f])UL/\1L/g'
