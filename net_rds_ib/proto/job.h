/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Jobs: the parts of the peer's operations on our regions. They start and are
 * answered in order. The last RDSIB_MAX_PARTS are remembered, so that a write or
 * an atomic that comes again after a failover only gets its result again.
 *
 * A move is the RDMA that a job needs. Moves are on one path at a time, and a job
 * of a later round starts only when the earlier path is destroyed or has none.
 */
#ifndef RDSIB_PROTO_JOB_H
#define RDSIB_PROTO_JOB_H

#include "proto/access.h"
#include "proto/frame.h"

#define RDSIB_MAX_MOVES	16

struct rdsib_path_state;
struct rdsib_state;

/**
 * struct rdsib_job - one part, as the region's owner sees it
 * @id: the peer's number for it
 * @access: what its operation asks
 * @at: where in the operation it starts
 * @len: how much it moves
 * @target: the peer's memory
 * @done: its result may be sent
 * @refused: it named no live region, or bytes outside one
 * @value: the word that an atomic found
 */
struct rdsib_job {
	u64 id;
	struct rdsib_access access;
	u32 at;
	u32 len;
	struct rdsib_target target;
	bool done;
	bool refused;
	u64 value;
};

/**
 * struct rdsib_jobs - the jobs of a session
 * @path: that the present round came by, or NULL
 * @round: the peer's latest
 * @answered: id of the first job whose result is not sent
 * @started: and that is not started
 * @received: and that has not arrived
 * @mover: the path that has the moves, if there are any
 * @moves_begun: how many ever were
 * @moves_ended: and how many of them are over
 * @moving: bytes in the rest
 * @moves: the rest: the caller's region, the job's id and length, the deadline, and
 *	whether it is for a write of the peer's present life
 * @jobs: by id
 */
struct rdsib_jobs {
	struct rdsib_path_state *path;
	u32 round;
	u64 answered;
	u64 started;
	u64 received;
	struct rdsib_path_state *mover;
	u32 moves_begun;
	u32 moves_ended;
	u32 moving;
	struct rdsib_move {
		void *region;
		u64 id;
		u32 len;
		u64 deadline;
		bool writes;
	} moves[RDSIB_MAX_MOVES];
	struct rdsib_job jobs[RDSIB_MAX_PARTS];
};

#define rdsib_job_of(all, id) (&(all)->jobs[(id) & (RDSIB_MAX_PARTS - 1)])

static inline bool rdsib_jobs_due(const struct rdsib_jobs *jobs,
				  const struct rdsib_path_state *path)
{
	return unlikely(jobs) && jobs->path == path && jobs->answered != jobs->started &&
	       rdsib_job_of(jobs, jobs->answered)->done;
}

/* For the caller */
struct rdsib_job *rdsib_jobs_next(struct rdsib_jobs *jobs, const struct rdsib_path_state *path);
void rdsib_jobs_settle(struct rdsib_jobs *jobs, bool refused, u64 value);
void rdsib_jobs_move(struct rdsib_state *state, void *region, u64 now);
void *rdsib_jobs_moved(struct rdsib_jobs *jobs, const struct rdsib_path_state *path, bool whole);

/* For the rest of the protocol */
int rdsib_jobs_prepare(struct rdsib_state *state);
enum rdsib_reason rdsib_jobs_receive(struct rdsib_state *state, struct rdsib_path_state *path,
				     const struct rdsib_wire_part *msg, u64 now);
u8 rdsib_jobs_fill(struct rdsib_jobs *jobs, struct rdsib_frame *frame);
void rdsib_jobs_path_gone(struct rdsib_jobs *jobs, const struct rdsib_path_state *path);
void rdsib_jobs_restart(struct rdsib_state *state);
void rdsib_jobs_tick(struct rdsib_state *state, u64 now);

#endif
