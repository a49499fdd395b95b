/* The parser overlooks a failure to grow its buffer for tokens, and then reads past it. So it is handed
 * `["xxx...",VALUE]`, with a string longer than the value: the buffer grows only there, where stopping is safe. */
#include "weights/json.h"

#include <errno.h>
#include <stdlib.h>

typedef struct {
    struct {
        const char *text; /* NULL for filler */
        size_t length;
    } parts[5];
    size_t part, done;
    bool has_run_out;
} json_feed;

/* Only errno tells of a failed allocation, and the parser clears it at each number. So it is read at every byte. */
static size_t feed_byte(void *buffer, size_t size, void *user) {
    json_feed *feed = user;
    const size_t part_count = sizeof feed->parts / sizeof *feed->parts;
    for (; feed->part < part_count && feed->done == feed->parts[feed->part].length; feed->done = 0)
        feed->part++;
    feed->has_run_out |= errno == ENOMEM;
    if (feed->has_run_out || feed->part == part_count || size == 0)
        return 0;
    const char *text = feed->parts[feed->part].text;
    *(char *)buffer = *(text ? text + feed->done : "x");
    feed->done++;
    return 1;
}

/* Up to the end of the first string, array or object. */
static size_t first_value_length(const char *text, size_t length) {
    bool is_quoted = false;
    ptrdiff_t depth = 0;
    for (size_t i = 0; i < length; i++) {
        const bool closes = is_quoted ? text[i] == '"' : text[i] == ']' || text[i] == '}';
        depth += closes ? -1 : !is_quoted && (text[i] == '"' || text[i] == '[' || text[i] == '{');
        if (closes && depth <= 0)
            return i + 1;
        is_quoted ^= text[i] == '"';
        i += is_quoted && text[i] == '\\';
    }
    return length;
}

json_t *lrnn_parse_json(json_error_t *fault, lrnn_error *error, const char *text, size_t length, size_t flags) {
    const size_t used = flags & JSON_DISABLE_EOF_CHECK ? first_value_length(text, length) : length;
    /* The buffer grows at odd places, and the closing quote must not be at one. */
    json_feed feed = {.parts = {{"[\"", 2}, {NULL, used | 1}, {"\",", 2}, {text, used}, {"]", 1}}};
    errno = 0;
    json_t *pair = json_load_callback(feed_byte, &feed, flags & ~(size_t)JSON_DISABLE_EOF_CHECK, NULL);
    const bool has_run_out = feed.has_run_out || errno == ENOMEM;
    json_t *value = json_array_size(pair) == 2 && !has_run_out ? json_incref(json_array_get(pair, 1)) : NULL;
    json_decref(pair);
    if (has_run_out)
        lrnn_fail(error, LRNN_NO_MEMORY, "out of memory");
    else if (!value)
        return json_loadb(text, length, flags, fault); /* for its account of what is wrong */
    else if (fault)
        fault->position = (int)used;
    return value;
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
