/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's tracepoints: paths, lanes, connection manager events, stalls and native frames. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rds_ib

#if !defined(_TRACE_RDS_IB_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDS_IB_H

#include <linux/tracepoint.h>

#include "lib/event.h"

/*
 * The meaning of @what and @detail depends on the event. The addresses are those of a path, except
 * that rds_ib_peer_restart and rds_ib_peer_stalls have the session's.
 */
DECLARE_EVENT_CLASS(rds_ib_change,
		    TP_PROTO(const struct rdsib_pair *pair, u8 tos, const char *what, int detail),
		    TP_ARGS(pair, tos, what, detail),
		    TP_STRUCT__entry(__array(u8, local, 16)
				     __array(u8, remote, 16)
				     __field(u8, tos)
				     __array(char, what, 27)
				     __field(int, detail)),
		    TP_fast_assign(memcpy(__entry->local, &pair->local.ip, 16);
				   memcpy(__entry->remote, &pair->remote.ip, 16);
				   __entry->tos = tos;
				   strscpy_pad(__entry->what, what, sizeof(__entry->what));
				   __entry->detail = detail;),
		    TP_printk("%pI6c to %pI6c tos %u: %s (%d)", __entry->local, __entry->remote,
			      __entry->tos, __entry->what, __entry->detail));

/*
 * A path came up or ended. @what is "up" or the reason; @detail is 1 if the peer gave the reason.
 */
DEFINE_EVENT(rds_ib_change, rds_ib_path,
	     TP_PROTO(const struct rdsib_pair *pair, u8 tos, const char *what, int detail),
	     TP_ARGS(pair, tos, what, detail));

/* The connection manager reported an event. @what is its name, and @detail its status. */
DEFINE_EVENT(rds_ib_change, rds_ib_cm_event,
	     TP_PROTO(const struct rdsib_pair *pair, u8 tos, const char *what, int detail),
	     TP_ARGS(pair, tos, what, detail));

/* The active path has changed. @what is "active", and @detail is the epoch. */
DEFINE_EVENT(rds_ib_change, rds_ib_failover,
	     TP_PROTO(const struct rdsib_pair *pair, u8 tos, const char *what, int detail),
	     TP_ARGS(pair, tos, what, detail));

/* The peer lost the session. @what is "restarted", and @detail is 0. */
DEFINE_EVENT(rds_ib_change, rds_ib_peer_restart,
	     TP_PROTO(const struct rdsib_pair *pair, u8 tos, const char *what, int detail),
	     TP_ARGS(pair, tos, what, detail));

/* The peer's stalls changed. @what is "none", "some" or "all"; @detail is their generation. */
DEFINE_EVENT(rds_ib_change, rds_ib_peer_stalls,
	     TP_PROTO(const struct rdsib_pair *pair, u8 tos, const char *what, int detail),
	     TP_ARGS(pair, tos, what, detail));

/*
 * A lane has been left ("left"), has caught up again ("back"), or has had its share of a busy
 * session measured ("share").
 */
TRACE_EVENT(rds_ib_lane,
	    TP_PROTO(const struct rdsib_path_view *path, u8 tos, const char *what),
	    TP_ARGS(path, tos, what),
	    TP_STRUCT__entry(__array(u8, local, 16)
			     __array(u8, remote, 16)
			     __field(u64, rate)
			     __field(u32, rtt)
			     __field(u8, tos)
			     __field(u8, lane)
			     __field(u8, share)
			     __array(char, what, 9)),
	    TP_fast_assign(memcpy(__entry->local, &path->pair->local.ip, 16);
			   memcpy(__entry->remote, &path->pair->remote.ip, 16);
			   __entry->rate = path->rate;
			   __entry->rtt = path->rtt;
			   __entry->tos = tos;
			   __entry->lane = path->lane;
			   __entry->share = path->share;
			   strscpy_pad(__entry->what, what, sizeof(__entry->what));),
	    TP_printk("%pI6c to %pI6c tos %u: lane %u %s, %u%% at %llu B/s, rtt %u us",
		      __entry->local, __entry->remote, __entry->tos, __entry->lane, __entry->what,
		      __entry->share, __entry->rate, __entry->rtt));

TRACE_EVENT(rds_ib_port_stall,
	    TP_PROTO(const struct rdsib_addr *addr, u16 port, bool stalled, size_t bytes),
	    TP_ARGS(addr, port, stalled, bytes),
	    TP_STRUCT__entry(__array(u8, addr, 16)
			     __field(u16, port)
			     __field(bool, stalled)
			     __field(size_t, bytes)),
	    TP_fast_assign(memcpy(__entry->addr, &addr->ip, 16);
			   __entry->port = port;
			   __entry->stalled = stalled;
			   __entry->bytes = bytes;),
	    TP_printk("%pI6c port %u %s with %zu bytes unread", __entry->addr, __entry->port,
		      __entry->stalled ? "stalled" : "unstalled", __entry->bytes));

DECLARE_EVENT_CLASS(rds_ib_frame,
		    TP_PROTO(const struct rdsib_pair *pair, u32 len, u8 type, u8 credits, u64 seq,
			     u64 ack, u32 epoch, u8 lane),
		    TP_ARGS(pair, len, type, credits, seq, ack, epoch, lane),
		    TP_STRUCT__entry(__array(u8, local, 16)
				     __array(u8, remote, 16)
				     __field(u64, seq)
				     __field(u64, ack)
				     __field(u32, len)
				     __field(u32, epoch)
				     __field(u8, type)
				     __field(u8, credits)
				     __field(u8, lane)),
		    TP_fast_assign(memcpy(__entry->local, &pair->local.ip, 16);
				   memcpy(__entry->remote, &pair->remote.ip, 16);
				   __entry->seq = seq;
				   __entry->ack = ack;
				   __entry->len = len;
				   __entry->epoch = epoch;
				   __entry->type = type;
				   __entry->credits = credits;
				   __entry->lane = lane;),
		    TP_printk("%pI6c to %pI6c type %u len %u credits %u seq %llu ack %llu epoch %u lane %u",
			      __entry->local, __entry->remote, __entry->type, __entry->len,
			      __entry->credits, __entry->seq, __entry->ack, __entry->epoch,
			      __entry->lane));

DEFINE_EVENT(rds_ib_frame, rds_ib_frame_send,
	     TP_PROTO(const struct rdsib_pair *pair, u32 len, u8 type, u8 credits, u64 seq,
		      u64 ack, u32 epoch, u8 lane),
	     TP_ARGS(pair, len, type, credits, seq, ack, epoch, lane));

DEFINE_EVENT(rds_ib_frame, rds_ib_frame_receive,
	     TP_PROTO(const struct rdsib_pair *pair, u32 len, u8 type, u8 credits, u64 seq,
		      u64 ack, u32 epoch, u8 lane),
	     TP_ARGS(pair, len, type, credits, seq, ack, epoch, lane));

#endif

#include <trace/define_trace.h>
