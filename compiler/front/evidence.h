/* The search's names for those of front/survey.h. */
#ifndef LRNNC_EVIDENCE_H
#define LRNNC_EVIDENCE_H

#include "front/survey.h"

typedef survey evidence;
#define read_evidence survey_task

static inline const listed_atoms *find_listed(const GPtrArray *lists, const char *name, uint32_t arity) {
    for (guint i = 0; i < lists->len; i++) {
        const listed_atoms *list = lists->pdata[i];
        if (list->arity == arity && g_str_equal(list->name, name))
            return list;
    }
    return NULL;
}

#endif
