# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Bash completion for rdsctl.

# _rdsctl_column COMMAND N: that column of a table, without its heading.
_rdsctl_column() {
	"${COMP_WORDS[0]}" "$1" 2>/dev/null | awk -v n="$2" 'NR > 1 { print $n }'
}

_rdsctl_files() {
	compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen -f -- "$1")
}

_rdsctl() {
	local current=${COMP_WORDS[COMP_CWORD]} words=() choices choice i

	for ((i = 1; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		-[QcWI] | --tos | --count | --wait | --from)
			((++i < COMP_CWORD)) || return 0 ;;
		-*) ;;
		*) words+=("${COMP_WORDS[i]}") ;;
		esac
	done

	case $current:${words[*]} in
	-*)
		choices="--json --all --tos --count --wait --from --force --optional
			 --help --version" ;;
	*:)
		choices="sessions doctor paths sockets stalls traffic top devices pools
			 counters metrics version netns monitor ping failover drain resume table
			 key" ;;
	*:sessions | *:paths | *:ping | *:"table set" | *:"table delete")
		choices=$(_rdsctl_column sessions 2) ;;
	*:failover)
		choices="all $(_rdsctl_column sessions 2)" ;;
	*:drain | *:resume)
		choices=$(_rdsctl_column devices 1) ;;
	*:table)
		choices="show set delete load flush" ;;
	*:key)
		choices="list generate load fingerprint revoke clear" ;;
	*:"key revoke")
		# Only a slash tells a file from a fingerprint that is not complete.
		[[ $current != */* ]] || { _rdsctl_files "$current"; return; }
		choices=$(_rdsctl_column key 1 | grep -vx -- -) ;;
	*:"table load" | *:"key load" | *:"key load "* | *:"key fingerprint")
		_rdsctl_files "$current"
		return ;;
	*:"table set "*)
		((${#words[@]} == 4)) && choices="allow standby forbid"
		((${#words[@]} == 5)) && choices=from ;;
	esac

	# Not with compgen, which would expand the name of a device.
	read -r -d '' -a words <<<"$choices"
	COMPREPLY=()
	for choice in "${words[@]}"; do
		[[ $choice == "$current"* ]] && COMPREPLY+=("$choice")
	done
	return 0
}

complete -F _rdsctl rdsctl
