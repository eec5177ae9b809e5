# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What the scripts share. Sourcing it also answers --help, from the script's
# opening comment.
set -euo pipefail
shopt -s inherit_errexit

scripts=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck disable=SC2034
root=$(dirname "$scripts")
cache=${RDSIB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rds_ib}

# A calling make must not pass its variables or job server to ours.
unset MAKEFLAGS MAKELEVEL MFLAGS O M V C W

say() {
	echo "$*" >&2
}

die() {
	say "$*"
	exit 1
}

manual() {
	sed -n '/^# shellcheck/q; 3,/^[^#]/s/^# \?//p' "$0"
}

usage() {
	manual >&2
	exit 2
}

on_debian() {
	grep -qsx ID=debian /etc/os-release
}

# cached NAME FUNCTION ARG...: have FUNCTION DIR ARG... fill the entry, once.
cached() {
	local dir=$cache/$1 fill=$2

	shift 2
	mkdir -p "$cache"
	if [ ! -e "$dir/complete" ]; then
		(
			if ! flock -n 9; then
				say "Waiting for another run to finish $dir"
				flock -w 3600 9
			fi
			if [ ! -e "$dir/complete" ]; then
				rm -rf "$dir"
				mkdir "$dir"
				"$fill" "$dir" "$@" >&2
				touch "$dir/complete"
			fi
		) 9>"$dir.lock"
	fi
	echo "$dir"
}

case ${1:-} in
-h | --help)
	manual
	exit 0
	;;
esac
