/* Stream capture: the captures that began through cubind, and what any capture's calls use. */
#pragma once

#include "cuda/graphs/graphs.h"

bool cb_captures_ruined_graph(uint64_t stream);

/* Memory waits here for its free node until all the work of its capture is on the origin. */
extern cb_waiting_list cb_until_joined;

/* Set while that list is retried, to a capture whose origin this thread may use. */
extern _Thread_local struct cb_joined_capture {
    cb_open_capture capture;
    bool follows_all_nodes;
} cb_joined;

/* The forks of the capture that began on this stream have been joined. */
void cb_capture_joined(uint64_t origin);
