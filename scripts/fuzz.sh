#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# fuzz.sh connect|exchange|frames|rdsv3|cmsgs|table [LIBFUZZER_OPTION|CORPUS...]
#
# Build one of the fuzzers in tests/fuzz/, and run it. An input that fails is
# saved under build/fuzz/; give its path in place of a corpus to repeat it.
# shellcheck source=scripts/common.sh
. "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || usage
name=$1
out=$root/build/fuzz
shift

"$scripts/packages.sh" fuzz
source=$("$scripts/kernel.sh" source)
make -s -C "$root/tests/fuzz" O="$out" KERNEL_SOURCE="$source" "$out/$name"
dictionary=$root/tests/fuzz/$name.dict
[ ! -e "$dictionary" ] || set -- -dict="$dictionary" "$@"
exec "$out/$name" -artifact_prefix="$out/$name-" -timeout=20 -use_value_profile=1 \
	-len_control=0 -max_len=1024 "$@"
