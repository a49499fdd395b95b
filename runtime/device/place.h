/* The frame of a kernel, and how a thread finds its row in a batch. This is code for a device: see dialect.h. */
#ifndef LRNN_DEVICE_PLACE_H
#define LRNN_DEVICE_PLACE_H

#include "device/dialect.h"
#include "device/layout.h"

/* All kernels have these parameters. The body follows in braces, and so does that of an LRNN_KERNEL. */
#define LRNN_PARAMETERS(task_type)                                                                                     \
    LRNN_GLOBAL lrnn_real *memory, LRNN_GLOBAL lrnn_real *weights, LRNN_GLOBAL const uint32_t *store,                  \
        LRNN_GLOBAL const uint32_t *tables, LRNN_GLOBAL lrnn_device_status *status, task_type task

#define LRNN_KERNEL(name, task_type)                                                                                   \
    LRNN_INLINE void name##_thread(uint32_t thread, LRNN_PARAMETERS(task_type));                                       \
    LRNN_ENTRY name(LRNN_PARAMETERS(task_type)) {                                                                      \
        if (LRNN_THREAD < task.threads)                                                                                \
            name##_thread((uint32_t)LRNN_THREAD, memory, weights, store, tables, status, task);                        \
    }                                                                                                                  \
    LRNN_INLINE void name##_thread(uint32_t thread, LRNN_PARAMETERS(task_type))

typedef struct {
    uint32_t area, offset;
    lrnn_real factor;
} lrnn_term;

typedef struct {
    LRNN_GLOBAL lrnn_real *memory;
    LRNN_GLOBAL const lrnn_real *weights;
    LRNN_GLOBAL lrnn_device_status *status;
    LRNN_GLOBAL const lrnn_segment *segment;
    LRNN_GLOBAL const uint32_t *words; /* of the network */
    LRNN_GLOBAL const uint64_t *areas;
    lrnn_row_task task;
    uint32_t index; /* of its row or piece in the batch */
    uint32_t own;   /* the same in the part */
    uint32_t lane;  /* its number among the threads of that row */
} lrnn_place;

LRNN_INLINE uint32_t lrnn_first_of(LRNN_GLOBAL const lrnn_segment *segment, lrnn_row_task task) {
    return task.over_pieces ? segment->first_piece[task.list] : segment->first_row;
}

LRNN_INLINE lrnn_place lrnn_place_of(uint32_t thread, LRNN_PARAMETERS(lrnn_row_task)) {
    lrnn_place p;
    p.index = thread / task.width;
    p.lane = thread % task.width;
    p.segment = (LRNN_GLOBAL const lrnn_segment *)(tables + task.segments);
    for (uint32_t count = task.segment_count; count > 1;) {
        const uint32_t middle = count / 2;
        p.segment += lrnn_first_of(p.segment + middle, task) <= p.index ? middle : 0;
        count -= middle;
    }
    p.own = p.index - lrnn_first_of(p.segment, task);
    p.words = (p.segment->is_streamed ? tables : store) + p.segment->words;
    p.areas = (LRNN_GLOBAL const uint64_t *)(tables + p.segment->areas);
    p.memory = memory;
    p.weights = weights;
    p.status = status;
    p.task = task;
    return p;
}

/* A kernel for rows. Its body has the thread's place as `p`. */
#define LRNN_ROW_KERNEL(name)                                                                                          \
    LRNN_INLINE void name##_row(const lrnn_place *p);                                                                  \
    LRNN_KERNEL(name, lrnn_row_task) {                                                                                 \
        const lrnn_place place = lrnn_place_of(thread, memory, weights, store, tables, status, task);                  \
        name##_row(&place);                                                                                            \
    }                                                                                                                  \
    LRNN_INLINE void name##_row(const lrnn_place *p)

LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_area(const lrnn_place *p, uint32_t area) {
    return p->memory + p->areas[area];
}

/* Value number `index` in one of the part's own areas. */
LRNN_INLINE LRNN_GLOBAL lrnn_real *lrnn_own(const lrnn_place *p, uint32_t area, uint32_t index, uint32_t size) {
    return lrnn_area(p, p->segment->own_area + area) + (uint64_t)index * lrnn_stride(size);
}

LRNN_INLINE void lrnn_report_nan(const lrnn_place *p) {
    if (!p->status->is_halted)
        LRNN_ATOMIC_MIN(&p->status->nan_name, p->segment->name);
}

#endif
