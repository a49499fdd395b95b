#include "learn/json.h"

#include <errno.h>
#include <stdlib.h>

typedef struct {
    const char *next, *end;
    bool has_run_out;
} json_feed;

/* Only errno tells of a failed allocation, and the parser clears it at each number. So it is read at every byte. */
static size_t feed_byte(void *buffer, size_t size, void *user) {
    json_feed *feed = user;
    feed->has_run_out |= errno == ENOMEM;
    if (feed->has_run_out || feed->next == feed->end || size == 0)
        return 0;
    *(char *)buffer = *feed->next++;
    return 1;
}

json_t *lrnn_parse_json(json_error_t *fault, lrnn_error *error, const char *text, size_t length, size_t flags) {
    json_feed feed = {text, text + length, false};
    errno = 0;
    json_t *value = json_load_callback(feed_byte, &feed, flags, fault);
    if (!feed.has_run_out && errno != ENOMEM)
        return value;
    json_decref(value);
    lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
    return NULL;
}

/* Measures first, as the printer overlooks a buffer that fails to grow. */
char *lrnn_dump_json(lrnn_error *error, const json_t *value) {
    const size_t length = value ? json_dumpb(value, NULL, 0, 0) : 0;
    char *text = length ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(value, text, length, 0) == length)
        return text;
    free(text);
    lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
    return NULL;
}
