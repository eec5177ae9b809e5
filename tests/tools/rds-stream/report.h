/* SPDX-License-Identifier: GPL-2.0-only */
/* What rds-stream prints, summed over its streams. */
#ifndef STREAM_REPORT_H
#define STREAM_REPORT_H

#include "stream.h"

enum outcome {
	OUTCOME_COMPLETE,
	OUTCOME_INTERRUPTED,
	OUTCOME_DEADLINE,
};

void report_progress(const struct options *o, struct stream *streams);
bool report_final(const struct options *o, struct stream *streams, enum outcome outcome);

#endif
