/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The state machines of the native protocol, which follow the rules in session/state.h.
 * After each batch of calls, the caller:
 *
 *  - starts what rdsib_target_next() and rdsib_initiator_next() give,
 *  - sends frames while rdsib_control_due(), rdsib_data_due() or &rdsib_lane.probe_due say so,
 *    and then calls rdsib_lane_posted(),
 *  - goes over all paths again if that has set &rdsib_agenda.again, and
 *  - calls rdsib_liveness_tick() no later than rdsib_state_deadline().
 */
#ifndef RDSIB_NATIVE_STATE_H
#define RDSIB_NATIVE_STATE_H

#include "native/carry.h"
#include "native/credit.h"
#include "native/grant.h"
#include "native/health.h"
#include "native/initiator.h"
#include "native/native.h"
#include "native/record.h"
#include "native/spread.h"
#include "native/sweep.h"
#include "native/target.h"
#include "session/state.h"

/**
 * struct rdsib_native_path - a path in the native protocol
 * @base: what the paths of both protocols have
 * @features: the feature bits that both ends have; valid from %RDSIB_OPEN on
 * @credits: the credits of each endpoint
 * @hello_due: send a hello
 * @probe_due: send a probe
 * @answer_due: answer the probe that carried @cookie
 * @cookie: the cookie of the peer's latest probe
 * @addrs_gen: the generation of the address list that was last sent
 * @told_last_resort: &rdsib_path.last_resort, as that list gave it
 * @peer_last_resort: the same of the peer's end
 * @sweep_out: progress in sending our stalls
 * @sweep_in: progress in receiving the peer's stalls
 * @records_due: rdsib_data_due() found that the next frame should have records
 * @frame_due: send a data frame, even an empty one
 * @burn_due: ask for our large buffers back
 * @limit_sent: the end of the last window sent on this path
 * @grants: the grants given and held, or NULL before the first
 * @asking: the parts of our operations that are on this path
 * @serving: the peer's parts that came by this path, or NULL before the first
 * @lane: what has been measured of the data connection
 * @health: what follows from that
 * @heard: when a frame last arrived
 * @outlived: when another path was heard from while this path's probe was overdue, or 0
 * @warm_until: until then, sends may go unsignalled; 0 once that has passed
 * @busy_until: until then, the endpoint should post large buffers; 0 once that has passed
 * @burned: when we last asked for large buffers back
 * @session: the session that the path belongs to
 * @recall: a work item that recalls the grants of regions that have been freed
 * @probe_cookie: the cookie of the last probe that we sent, which is the time of sending
 * @probe_ns: when that probe was sent, in nanoseconds
 * @burst: the bytes that have arrived while @busy_until was set, up to a limit; kept by the poller
 * @bye_until: until then, the endpoints are kept so that the BYE can leave; or 0
 *
 * The state machines do not use the members from @session on. Only the files that include ops.h do.
 */
struct rdsib_native_path {
	struct rdsib_path base;
	u32 features;
	struct rdsib_credits credits[RDSIB_NR_EPS];

	bool hello_due;
	bool probe_due;
	bool answer_due;
	__be64 cookie;
	u32 addrs_gen;
	bool told_last_resort;
	bool peer_last_resort;
	struct rdsib_sweep sweep_out;
	struct rdsib_sweep sweep_in;

	bool records_due;
	bool frame_due;
	bool burn_due;
	u64 limit_sent;
	struct rdsib_grant_slots *grants;
	struct rdsib_asking asking;
	struct rdsib_serving *serving;
	struct rdsib_lane lane;
	struct rdsib_health health;

	u64 heard;
	u64 outlived;
	u64 warm_until;
	u64 busy_until;
	u64 burned;

	struct rdsib_session *session;
	struct work_struct recall;
	u64 probe_cookie;
	u64 probe_ns;
	u32 burst;
	u64 bye_until;
};

/**
 * struct rdsib_liveness - what liveness.c remembers of a session
 * @acked: &rdsib_tx.acked_seq at the last tick
 * @acked_since: the last tick that found @acked changed, or no acknowledgment to wait for
 * @connect_load: a factor that stretches heartbeats while the node is busy connecting; set by the
 *	caller
 */
struct rdsib_liveness {
	u64 acked;
	u64 acked_since;
	u8 connect_load;
};

/**
 * struct rdsib_native - what only the native protocol needs of a session
 * @node: this node's id, which is the same in all its sessions
 * @confirmed: when a path first came up with the session's two ids, or 0
 * @initiator: the parts of our operations, or NULL before the first
 * @target: the parts of the peer's operations, or NULL before the first
 * @peer_epoch: the peer's latest epoch
 * @confirm_due: the peer has listed bounces, and waits to hear that we have applied them
 * @peer_addrs_gen: generation of the peer's list of addresses
 * @delivered_cost: total cost of all datagrams before &rdsib_state.delivered
 * @partial_since: since when a datagram has been half-built or missing from the stream, or 0
 * @partial_seq: the latest datagram that had begun to arrive by then
 * @partial_renewed: a new epoch has renewed @partial_since
 * @liveness: heartbeats and progress
 * @lanes: the choice of the active path
 * @spread: the scheduler
 * @clock: reads a monotonic clock in nanoseconds, which only the measuring of lanes needs
 */
struct rdsib_native {
	u64 node;
	u64 confirmed;
	struct rdsib_initiator *initiator;
	struct rdsib_target *target;
	u32 peer_epoch;
	bool confirm_due;
	u32 peer_addrs_gen;
	u64 delivered_cost;
	u64 partial_since;
	u64 partial_seq;
	bool partial_renewed;
	struct rdsib_liveness liveness;
	struct rdsib_lanes lanes;
	struct rdsib_spread spread;
	u64 (*clock)(const struct rdsib_state *state);
};

static inline u64 rdsib_native_ns(const struct rdsib_state *state)
{
	return state->native->clock(state);
}

/* NULL if @path is NULL, or is in another protocol. */
static inline struct rdsib_native_path *rdsib_to_native(struct rdsib_path *path)
{
	if (!path || path->protocol != RDS_IB_PROTOCOL_NATIVE)
		return NULL;
	return container_of(path, struct rdsib_native_path, base);
}

static inline struct rdsib_native_path *rdsib_native_active(const struct rdsib_state *state)
{
	return rdsib_to_native(state->paths.active);
}

static inline struct rdsib_native_path *rdsib_native_reply(const struct rdsib_state *state)
{
	return rdsib_to_native(state->paths.reply);
}

/* Moves *@at, which starts as NULL, to the next native path of @state, and returns that or NULL. */
static inline struct rdsib_native_path *rdsib_native_next(const struct rdsib_state *state,
							  struct rdsib_path **at)
{
	*at = list_prepare_entry((*at), &state->paths.list, list);
	list_for_each_entry_continue((*at), &state->paths.list, list)
		if (rdsib_to_native(*at))
			return rdsib_to_native(*at);
	return NULL;
}

#define rdsib_for_each_native(path, state) \
	for (struct rdsib_path *at__ = NULL; ((path) = rdsib_native_next(state, &at__));)

static inline bool rdsib_native_is_sealed(const struct rdsib_native_path *path)
{
	return unlikely(path->features & RDSIB_FEATURE_KEY);
}

/* Whether operations on @path keep a program's memory, at either end of them. */
static inline bool rdsib_native_holds_memory(const struct rdsib_native_path *path)
{
	return rdsib_initiator_uses(path) || (path->grants && path->grants->given) ||
	       rdsib_serving_count(path->serving);
}

static inline bool rdsib_native_is_last_resort(const struct rdsib_native_path *path)
{
	return path->base.last_resort || path->peer_last_resort;
}

static inline u64 rdsib_native_heartbeat(const struct rdsib_state *state)
{
	return (u64)READ_ONCE(state->timing->heartbeat) * state->native->liveness.connect_load;
}

/* state.c: the life of a session and of its paths */
void rdsib_native_init(struct rdsib_state *state, struct rdsib_native *native, u64 node,
		       u64 (*clock)(const struct rdsib_state *state));
void rdsib_native_destroy(struct rdsib_state *state);
void rdsib_native_add_path(struct rdsib_state *state, struct rdsib_native_path *path,
			   const struct rdsib_pair *pair, bool dialed, const u32 *posted, u64 now);
void rdsib_native_remove_path(struct rdsib_state *state, struct rdsib_native_path *path);
void rdsib_native_open_path(struct rdsib_native_path *path);
void rdsib_native_path_up(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_native_path_down(struct rdsib_state *state, struct rdsib_native_path *path,
			    enum rdsib_reason reason, bool by_peer, u64 now);
void rdsib_native_quit(struct rdsib_state *state, enum rdsib_reason reason, bool by_peer, u64 now);
void rdsib_native_restart(struct rdsib_state *state, u64 now);

/* identity.c: which node is at the other end, and whether it has restarted */

/**
 * struct rdsib_identity - what a hello says of its sender
 * @id: the sender's id for the session
 * @knows: the id that the sender has recorded for us, or 0
 * @node: the sender's node id, or 0 if the HELLO has none
 * @vacated: the sender lacks its session address
 */
struct rdsib_identity {
	u64 id;
	u64 knows;
	u64 node;
	bool vacated;
};

enum rdsib_reason rdsib_identity_check(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_identity *peer, u64 now);
void rdsib_identity_resign(struct rdsib_state *state, u64 now);

/* data.c: frames on the data endpoint */
bool rdsib_data_due(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_data_build(struct rdsib_state *state, struct rdsib_native_path *path,
		      struct rdsib_frame *frame, u64 now);
enum rdsib_reason rdsib_data_receive(struct rdsib_state *state, struct rdsib_native_path *path,
				     struct rdsib_inbound *in, u64 now);
void rdsib_data_refuse(struct rdsib_state *state, struct rdsib_inbound *in, u64 now);
void rdsib_data_resume(struct rdsib_state *state, u64 now);
void rdsib_data_delivered(struct rdsib_state *state, u64 now);
void rdsib_update_build(struct rdsib_state *state, struct rdsib_native_path *path,
			struct rdsib_wire_update *update);
enum rdsib_reason rdsib_update_receive(struct rdsib_tx *tx, const struct rdsib_wire_update *update,
				       struct list_head *done);

/* bounce.c */
void rdsib_bounce_list_fill(struct rdsib_state *state, const struct rdsib_native_path *path,
			    struct rdsib_frame *frame);
enum rdsib_reason rdsib_bounce_list_receive(struct rdsib_state *state,
					    struct rdsib_native_path *path,
					    const struct rdsib_wire_data *hdr);

/* control.c: frames on the control endpoint */
enum rdsib_frame_type rdsib_control_due(const struct rdsib_state *state,
					const struct rdsib_native_path *path);
void rdsib_control_build(struct rdsib_state *state, struct rdsib_native_path *path,
			 enum rdsib_frame_type type, struct rdsib_frame *frame, u64 now);
bool rdsib_control_can_bye(const struct rdsib_native_path *path);
enum rdsib_reason rdsib_control_receive(struct rdsib_state *state, struct rdsib_native_path *path,
					const struct rdsib_inbound *in, u64 now);

/* liveness.c: the session's timers */
void rdsib_liveness_heard(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_liveness_probe(struct rdsib_state *state, struct rdsib_native_path *path, u64 now);
void rdsib_liveness_probe_all(struct rdsib_state *state, u64 now);
void rdsib_liveness_tick(struct rdsib_state *state, u64 now);

#endif
