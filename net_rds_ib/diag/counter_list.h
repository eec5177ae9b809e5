/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Programs find counters by name; Documentation/counters.md explains each.
 * Define RDSIB_COUNTER() before including this list.
 */
RDSIB_COUNTER(SENT, send_datagrams)
RDSIB_COUNTER(SEND_NO_ROOM, send_no_room)
RDSIB_COUNTER(SEND_STALLED, send_stalled)
RDSIB_COUNTER(SEND_OVER_QUOTA, send_over_quota)
RDSIB_COUNTER(RECEIVED, recv_datagrams)
RDSIB_COUNTER(DUPLICATES, recv_duplicates)
RDSIB_COUNTER(PINGS, recv_pings)
RDSIB_COUNTER(DROP_UNBOUND, drop_unbound)
RDSIB_COUNTER(DROP_CANCELLED, drop_cancelled)
RDSIB_COUNTER(DROP_RESTART, drop_peer_restarted)
RDSIB_COUNTER(DROP_ORPHAN, drop_orphaned)
RDSIB_COUNTER(DROP_REPLY, drop_kernel_reply)
RDSIB_COUNTER(FRAMES_SENT, frames_sent)
RDSIB_COUNTER(FRAMES_EMPTY, frames_empty)
RDSIB_COUNTER(FRAMES_SIGNALLED, frames_signalled)
RDSIB_COUNTER(FRAMES_RECEIVED, frames_received)
RDSIB_COUNTER(FRAMES_HELD, frames_held)
RDSIB_COUNTER(CONTROL_SENT, control_sent)
RDSIB_COUNTER(FLUSHED, work_requests_flushed)
RDSIB_COUNTER(STALLS, port_stalls)
RDSIB_COUNTER(UNSTALLS, port_unstalls)
RDSIB_COUNTER(STALL_ALL, node_stalls)
RDSIB_COUNTER(SESSIONS, sessions_created)
RDSIB_COUNTER(EVICTED, sessions_evicted)
RDSIB_COUNTER(RESTARTS, peer_restarts)
RDSIB_COUNTER(DIALED, paths_dialed)
RDSIB_COUNTER(ACCEPTED, paths_accepted)
RDSIB_COUNTER(PATHS_UP, paths_established)
RDSIB_COUNTER(SWITCHES, path_switches)
RDSIB_COUNTER(POOL_BYTES, pool_bytes)
RDSIB_COUNTER(QUEUED_BYTES, recv_queued_bytes)

#undef RDSIB_COUNTER
