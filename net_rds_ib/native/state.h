/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The protocol state of a session and its paths. Nothing here locks, sleeps,
 * reads a clock or touches a device. The caller serialises all calls, passes the
 * time in milliseconds (never 0), and after each batch of calls:
 *
 *  - starts what rdsib_target_next() and rdsib_initiator_next() give,
 *  - sends frames while rdsib_control_due() or rdsib_data_due() say so,
 *  - acts on @events and clears them,
 *  - releases the datagrams in @done, ends the operations in @ops->done, and
 *  - calls rdsib_liveness_tick() no later than rdsib_state_deadline().
 */
#ifndef RDSIB_NATIVE_STATE_H
#define RDSIB_NATIVE_STATE_H

#include "lib/agenda.h"
#include "lib/tunables.h"
#include "native/credit.h"
#include "native/grant.h"
#include "native/initiator.h"
#include "native/target.h"
#include "session/rx.h"
#include "session/tx.h"

/* A path only moves forward through these. */
enum rdsib_phase {
	RDSIB_CONNECTING,	/* its endpoints are not both there */
	RDSIB_OPEN,		/* waiting for the peer's hello */
	RDSIB_GREETED,		/* accepting end: waiting for the first data frame */
	RDSIB_UP,
	RDSIB_DOWN,
};

/**
 * struct rdsib_path_state - the protocol's view of a path
 * @list: in &rdsib_state.paths, oldest first
 * @pair: its addresses
 * @phase: how far it has come
 * @reason: why it is down
 * @by_peer: @reason is the peer's
 * @dialed: this end made the requests
 * @preferred: @pair is the session's own
 * @was_up: it reached %RDSIB_UP
 * @drained: our device is drained, so we close the path once addresses are exchanged
 * @greeting: that is so at either end, and the path stays %RDSIB_GREETED
 * @listed: the peer's addresses have come by it
 * @features: the feature bits that both ends have; valid from %RDSIB_OPEN on
 * @born: when it was created
 * @credits: of each endpoint
 * @hello_due: send a hello
 * @probe_due: send a probe
 * @answer_due: answer the probe that carried @cookie
 * @cookie: see @answer_due
 * @addrs_gen: the address list last sent
 * @sweep_out: our stalls
 * @sweep_in: the peer's stalls
 * @frame_due: send a data frame, even an empty one
 * @burn_due: ask for our large buffers back
 * @limit_sent: the end of the last window sent on this path
 * @grants: given and held, or NULL before the first
 * @heard: when a frame last arrived
 * @probed: when the unanswered probe was sent, or 0
 * @outlived: when another path was heard with that probe overdue, or 0
 * @answers: probes answered while the active path has been silent
 * @healthy_since: when it last gave cause for doubt
 * @warm_until: until then, sends may go unsignalled; 0 once that has passed
 * @busy_until: until then, it deserves large buffers; 0 once that has passed
 * @burned: when we last asked for large buffers back
 */
struct rdsib_path_state {
	struct list_head list;
	struct rdsib_pair pair;
	enum rdsib_phase phase;
	enum rdsib_reason reason;
	bool by_peer;
	bool dialed;
	bool preferred;
	bool was_up;
	bool drained;
	bool greeting;
	bool listed;
	u32 features;
	u64 born;
	struct rdsib_credits credits[RDSIB_NR_EPS];

	bool hello_due;
	bool probe_due;
	bool answer_due;
	__be64 cookie;
	u32 addrs_gen;
	struct rdsib_sweep sweep_out;
	struct rdsib_sweep sweep_in;

	bool frame_due;
	bool burn_due;
	u64 limit_sent;
	struct rdsib_grant_slots *grants;

	u64 heard;
	u64 probed;
	u64 outlived;
	u32 answers;
	u64 healthy_since;
	u64 warm_until;
	u64 busy_until;
	u64 burned;
};

#define RDSIB_EV_PATH_UP	BIT(0)
#define RDSIB_EV_PATH_DOWN	BIT(1)	/* some path is now down and should be removed */
#define RDSIB_EV_SWITCHED	BIT(2)	/* traffic moved to another pair of addresses */
#define RDSIB_EV_STALLS		BIT(3)	/* the peer's stalls changed: wake senders */
#define RDSIB_EV_RESTARTED	BIT(4)	/* the peer had lost the session */
#define RDSIB_EV_ADDRS		BIT(5)	/* the frame just read is the peer's latest addresses */
#define RDSIB_EV_ADDRS_AGAIN	BIT(6)	/* likewise, but this session has had them before */

/**
 * struct rdsib_state - the protocol's view of a session
 * @timing: the intervals
 * @pair: its addresses
 * @id: chosen at random, never 0
 * @peer_id: 0 until the first hello
 * @learned: when @peer_id was set
 * @confirmed: when a path first came up with these two ids, or 0
 * @node: names this node in all its sessions; set by the caller
 * @peer_node: the peer's, or 0 if it has given none
 * @vacated: this node lacks its address in @pair; set by the caller
 * @peer_vacated: the peer says that it lacks its own
 * @paths: all paths in any phase; the caller owns their memory
 * @tx: the sending half
 * @active: the path that our datagrams take, or NULL
 * @last_pair: addresses of the latest @active
 * @epoch: raised whenever @active changes
 * @bulk_port: where the last large datagram went
 * @prompt_until: until then, small datagrams for other ports should not wait long
 *	behind large ones, even at some cost to those
 * @ops: our operations, or NULL before the first
 * @target: the peer's, or NULL before the first
 * @rx: reassembly; see rx.h for who may touch it
 * @reply: the path that the peer's datagrams last came by, or NULL
 * @peer_epoch: the peer's latest epoch
 * @delivered: all before this are on their sockets, and may be acknowledged
 * @delivered_cost: their total cost
 * @limit: end of the furthest window ever granted
 * @window: how much to grant; set by rdsib_state_set_window()
 * @ack_at: when an acknowledgment must go, alone if need be; 0 if none waits
 * @stalls: our stalled ports
 * @addrs_gen: generation of this node's address list; set by the caller
 * @peer_addrs_gen: generation of the peer's
 * @heard: when a frame last arrived on any path
 * @used: when a datagram last passed in either direction, or a stall held one up
 * @waiting_since: when @tx last began to wait for @active
 * @acked: &rdsib_tx.acked_seq at the last tick
 * @acked_since: the last tick that found it moved, or nothing to acknowledge
 * @partial_since: when the first fragment of datagram @delivered came by @reply, or 0
 * @partial_renewed: a new epoch has renewed @partial_since
 * @silent_since: start of the silence that &rdsib_path_state.answers counts in
 * @probed: when all paths were last probed
 * @failed_back: when traffic last returned to the preferred path
 * @flaps: how often in a row it had to leave again soon after
 * @connect_load: stretches heartbeats while the node is busy connecting; set by the caller
 * @deserted: no sender could be waiting for the end of the peer's stalls; set by the caller
 * @parted: the paths were closed on purpose, so do not rebuild them unasked
 * @foreign: a connection in another protocol carries the datagrams, and no path is up
 * @events: RDSIB_EV_*
 * @done: datagrams that are acknowledged or lost
 * @deadline: when rdsib_liveness_tick() next has work, apart from @ack_at
 */
struct rdsib_state {
	const struct rdsib_timing *timing;
	struct rdsib_pair pair;
	u64 id;
	u64 peer_id;
	u64 learned;
	u64 confirmed;
	u64 node;
	u64 peer_node;
	bool vacated;
	bool peer_vacated;
	struct list_head paths;

	struct rdsib_tx tx;
	struct rdsib_path_state *active;
	struct rdsib_pair last_pair;
	u32 epoch;
	u16 bulk_port;
	u64 prompt_until;
	struct rdsib_ops *ops;

	struct rdsib_target *target;
	struct rdsib_rx rx;
	struct rdsib_path_state *reply;
	u32 peer_epoch;
	u64 delivered;
	u64 delivered_cost;
	u64 limit;
	u32 window;
	u64 ack_at;
	struct rdsib_own_stalls stalls;

	u32 addrs_gen;
	u32 peer_addrs_gen;

	u64 heard;
	u64 used;
	u64 waiting_since;
	u64 acked;
	u64 acked_since;
	u64 partial_since;
	bool partial_renewed;
	u64 silent_since;
	u64 probed;
	u64 failed_back;
	u32 flaps;
	u8 connect_load;
	bool deserted;
	bool parted;
	bool foreign;

	u32 events;
	struct list_head done;
	u64 deadline;
};

#define rdsib_for_each_path(path, state) list_for_each_entry(path, &(state)->paths, list)

static inline void rdsib_state_wake_at(struct rdsib_state *state, u64 when)
{
	state->deadline = min(state->deadline, when);
}

/* Moves later again when the acknowledgment has found a frame to ride in. */
static inline u64 rdsib_state_deadline(const struct rdsib_state *state, u64 now)
{
	return state->ack_at > now ? min(state->deadline, state->ack_at) : state->deadline;
}

/* True if @when has come; otherwise makes sure of a tick at that time. */
static inline bool rdsib_state_reached(struct rdsib_state *state, u64 when, u64 now)
{
	if (when > now)
		rdsib_state_wake_at(state, when);
	return when <= now;
}

/* A datagram or an operation is waiting for the peer, other than behind a stall. */
static inline bool rdsib_state_pending(const struct rdsib_state *state)
{
	return rdsib_tx_pending(&state->tx) || (state->ops && !list_empty(&state->ops->queue));
}

static inline u64 rdsib_state_heartbeat(const struct rdsib_state *state)
{
	return (u64)READ_ONCE(state->timing->heartbeat) * state->connect_load;
}

/* A sender may be waiting for the peer to end a stall. */
static inline bool rdsib_state_held_up(const struct rdsib_state *state)
{
	return state->tx.stalls.any && !READ_ONCE(state->deserted);
}

/* state.c: the life of a session and of its paths */
void rdsib_state_init(struct rdsib_state *state, const struct rdsib_timing *timing,
		      const struct rdsib_pair *pair, u64 id, u32 window);
void rdsib_state_destroy(struct rdsib_state *state);
int rdsib_state_send(struct rdsib_state *state, struct rdsib_dgram *dgram, u64 now);
void rdsib_state_await(struct rdsib_state *state, u64 now);
void rdsib_state_set_window(struct rdsib_state *state, u32 window);
void rdsib_state_add_path(struct rdsib_state *state, struct rdsib_path_state *path,
			  const struct rdsib_pair *pair, bool dialed, u32 posted, u64 now);
void rdsib_state_remove_path(struct rdsib_state *state, struct rdsib_path_state *path);
void rdsib_state_open_path(struct rdsib_path_state *path);
void rdsib_state_path_up(struct rdsib_state *state, struct rdsib_path_state *path, u64 now);
void rdsib_state_path_down(struct rdsib_state *state, struct rdsib_path_state *path,
			   enum rdsib_reason reason, bool by_peer, u64 now);
bool rdsib_state_fail_over(struct rdsib_state *state, u64 now);
void rdsib_state_quit(struct rdsib_state *state, enum rdsib_reason reason, bool by_peer, u64 now);
void rdsib_state_activate(struct rdsib_state *state, struct rdsib_path_state *path, u64 now);
void rdsib_state_restart(struct rdsib_state *state, u64 now);

/* identity.c: which node, and which of its lives, is at the other end */

/**
 * struct rdsib_identity - what a hello says of its sender
 * @id: of its session
 * @knows: the id that it has for ours, or 0
 * @node: its node, or 0 if it does not say
 * @vacated: it lacks its session address
 */
struct rdsib_identity {
	u64 id;
	u64 knows;
	u64 node;
	bool vacated;
};

enum rdsib_reason rdsib_identity_check(struct rdsib_state *state, struct rdsib_path_state *path,
				       const struct rdsib_identity *peer, u64 now);
void rdsib_identity_resign(struct rdsib_state *state, u64 now);

/* data.c: frames on the data endpoint */
bool rdsib_data_due(const struct rdsib_state *state, const struct rdsib_path_state *path,
		    enum rdsib_pace pace, u64 now);
void rdsib_data_build(struct rdsib_state *state, struct rdsib_path_state *path,
		      enum rdsib_pace pace, struct rdsib_frame *frame, u64 now);
enum rdsib_reason rdsib_data_receive(struct rdsib_state *state, struct rdsib_path_state *path,
				     struct rdsib_inbound *in, u64 now);
void rdsib_data_refuse(struct rdsib_state *state, struct rdsib_inbound *in, u64 now);
void rdsib_data_resume(struct rdsib_state *state, u64 now);
bool rdsib_data_overran(const struct rdsib_state *state, const struct rdsib_run *run);
bool rdsib_data_stall(struct rdsib_state *state, struct rdsib_stall *stall, u16 port);
void rdsib_data_delivered(struct rdsib_state *state, const struct rdsib_inbound *in, u64 now);
void rdsib_update_build(struct rdsib_state *state, struct rdsib_path_state *path,
			struct rdsib_wire_update *update);

/* control.c: frames on the control endpoint */
enum rdsib_frame_type rdsib_control_due(const struct rdsib_state *state,
					const struct rdsib_path_state *path);
void rdsib_control_build(struct rdsib_state *state, struct rdsib_path_state *path,
			 enum rdsib_frame_type type, struct rdsib_frame *frame, u64 now);
bool rdsib_control_can_bye(const struct rdsib_path_state *path);
enum rdsib_reason rdsib_control_receive(struct rdsib_state *state, struct rdsib_path_state *path,
					const struct rdsib_inbound *in, u64 now);

/* liveness.c: probes, and the choice of path */
bool rdsib_path_healthy(const struct rdsib_path_state *path, u64 now);
bool rdsib_state_healthy(const struct rdsib_state *state, u64 now);
void rdsib_liveness_heard(struct rdsib_state *state, struct rdsib_path_state *path, u64 now);
struct rdsib_path_state *rdsib_liveness_best(const struct rdsib_state *state, u64 now);
void rdsib_liveness_left_preferred(struct rdsib_state *state, u64 now);
void rdsib_liveness_tick(struct rdsib_state *state, u64 now);

#endif
