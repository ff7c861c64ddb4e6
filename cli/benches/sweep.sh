#!/bin/bash
# Times `vcl features` on the .cl files below a folder, beside clang alone on every core.
# Usage: cli/benches/sweep.sh FOLDER [VCL]
set -u
folder=$1
vcl=${2:-target/release/vcl}

clang_alone() {
    find "$folder" -iname '*.cl' -print0 |
        xargs -0 -n 1 -P "$(nproc)" "${VCL_CLANG:-clang-19}" \
            -x cl -target spir64 -cl-kernel-arg-info -O3 -w -c -emit-llvm -o -
}

for _ in 1 2 3; do
    TIMEFORMAT='clang alone   %R s wall, %U s user, %S s system'
    time { clang_alone &>/dev/null; }
    TIMEFORMAT='vcl features  %R s wall, %U s user, %S s system'
    time { "$vcl" features --csv "$folder" &>/dev/null; }
done
