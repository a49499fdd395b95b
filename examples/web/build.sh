#!/bin/sh
# usage: build.sh PREDICTOR.c OUTPUT.wasm
# A module without a main that exports the predictor's functions, and malloc and free for passing text to them.
exec clang --target=wasm32-wasi -O2 -mexec-model=reactor -fvisibility=default \
    -Wl,--export-dynamic,--export=malloc,--export=free,--strip-all,--stack-first,-z,stack-size=1048576 "$1" -o "$2"
