/* Reads weights files and checkpoints: to load them, to import those of another template, or to resume a run.
 *
 * It reads a file once from start to end, and trusts nothing in it. The template is compared before any tensor, since
 * weights of another template are the likeliest fault and deserve the clearest message. */
#include "weights/format.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

typedef struct {
    json_t *name;
    json_int_t start, end; /* both -1 if the entry is malformed */
    json_int_t rows, cols; /* both 0 unless it has two dimensions */
    uint32_t real_size;    /* 0 for another dtype */
    bool is_order;
} stored_tensor;

typedef struct {
    lrnn_parameters *parameters;
    lrnn_heap *heap;
    const char *path;
    FILE *file;
    text_buffer signature; /* the template's */
    text_buffer header;
    uint32_t parsed; /* bytes of the header */
    json_t *metadata;
    LRNN_ARRAY(stored_tensor) stored;
    LRNN_ARRAY(unsigned char) bytes; /* of one tensor */
    bool *is_read;                   /* for each of the parameters' tensors, member by member */
    json_int_t position;             /* in the data */
    uint64_t checksum;
    const char *unusable; /* the first tensor with a value that is not finite */
    bool imports;
    json_t *new_names;       /* in an import, the template's names for the file's rules */
    lrnn_weight_name name;   /* the template's name for one tensor */
    const lrnn_annex *annex; /* to fill, or NULL */
    const char *kind;        /* of file, in messages */
    uint32_t taken;
} weights_reader;

__attribute__((format(printf, 2, 3))) static bool refuse(const weights_reader *reader, const char *format, ...) {
    char cause[sizeof reader->heap->error.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return lrnn_fail_in(&reader->heap->error, LRNN_BAD_INPUT, (lrnn_location){.file = reader->path}, "%s", cause);
}

static bool cannot_read(const weights_reader *reader) {
    return lrnn_fail_in(&reader->heap->error, LRNN_IO_ERROR, (lrnn_location){.file = reader->path},
                        "cannot read it: %s", strerror(errno));
}

static bool run_out_of_memory(const weights_reader *reader) {
    return lrnn_fail(&reader->heap->error, LRNN_NO_MEMORY, "out of memory");
}

static bool read_bytes(const weights_reader *reader, void *bytes, size_t size) {
    if (fread(bytes, 1, size, reader->file) == size)
        return true;
    return ferror(reader->file) ? cannot_read(reader) : refuse(reader, "the %s is truncated", reader->kind);
}

/* ---- The header ---- */

static bool read_header(weights_reader *reader) {
    unsigned char start[LENGTH_BYTES + 1];
    if (!read_bytes(reader, start, sizeof start))
        return false;
    const uint64_t size = decode_bits(start, LENGTH_BYTES);
    if (start[LENGTH_BYTES] != '{' || size == 0 || size > INT32_MAX)
        return refuse(reader, "not a %s: it is not in the safetensors format", reader->kind);
    text_buffer *text = &reader->header;
    if (!LRNN_PUSH(reader->heap, *text, '{'))
        return false;
    while (text->count < size) { /* in steps, so that a damaged length claims no memory */
        const uint32_t step = size - text->count < text->count ? (uint32_t)size - text->count : text->count;
        if (!LRNN_RESERVE(reader->heap, *text, text->count + step) ||
            !read_bytes(reader, text->items + text->count, step))
            return false;
        text->count += step;
    }
    return true;
}

/* Passes over spaces, and then over `mark` if it is next. */
static bool accept_mark(weights_reader *reader, char mark) {
    const text_buffer *text = &reader->header;
    while (reader->parsed < text->count && text->items[reader->parsed] &&
           strchr(" \t\r\n", text->items[reader->parsed]))
        reader->parsed++;
    const bool is_next = reader->parsed < text->count && text->items[reader->parsed] == mark;
    reader->parsed += is_next;
    return is_next;
}

/* The bytes, with its quotes, of a string that comes next and has only ASCII without escapes; else 0. */
static uint32_t plain_string_size(const weights_reader *reader) {
    const unsigned char *text = (const unsigned char *)reader->header.items + reader->parsed;
    const uint32_t left = reader->header.count - reader->parsed;
    if (left == 0 || *text != '"')
        return 0;
    uint32_t at = 1;
    while (at < left && text[at] >= ' ' && text[at] <= '~' && text[at] != '"' && text[at] != '\\')
        at++;
    return at < left && text[at] == '"' ? at + 1 : 0;
}

/* A plain string is just copied: the parser would take longer over the hashes of queries than all else of a start. */
static json_t *parse_value(weights_reader *reader) {
    const uint32_t size = plain_string_size(reader);
    if (size > 0) {
        json_t *string = json_stringn_nocheck(reader->header.items + reader->parsed + 1, size - 2);
        reader->parsed += size;
        if (!string)
            run_out_of_memory(reader);
        return string;
    }
    json_error_t error;
    errno = 0;
    json_t *value = json_loadb(reader->header.items + reader->parsed, reader->header.count - reader->parsed,
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
    if (!value && errno == ENOMEM)
        lrnn_fail(&reader->heap->error, LRNN_NO_MEMORY, "out of memory");
    reader->parsed += value ? error.position : 0;
    return value;
}

static bool keep_tensor(weights_reader *reader, json_t *name, json_t *value) {
    stored_tensor stored = {.name = name};
    const char *type = "";
    if (json_unpack(json_object_get(value, "shape"), "[II!]", &stored.rows, &stored.cols) != 0)
        stored.rows = stored.cols = 0;
    if (json_unpack(json_object_get(value, "dtype"), "s", &type) != 0 ||
        json_unpack(json_object_get(value, "data_offsets"), "[II!]", &stored.start, &stored.end) != 0)
        stored.start = stored.end = -1;
    stored.real_size = strcmp(type, "F32") == 0 ? sizeof(float) : strcmp(type, "F64") == 0 ? sizeof(double) : 0;
    stored.is_order = strcmp(type, "U32") == 0 && strcmp(json_string_value(name), ORDER) == 0;
    return LRNN_PUSH(reader->heap, reader->stored, stored) && json_incref(name);
}

typedef bool member_parser(weights_reader *reader, json_t *name);

/* One member at a time, since a tree of the whole header would take a kilobyte for each embedded atom. */
static bool parse_object(weights_reader *reader, member_parser *parse_member) {
    bool ok = accept_mark(reader, '{');
    if (!ok || accept_mark(reader, '}'))
        return ok;
    do {
        json_t *name = parse_value(reader);
        ok = json_is_string(name) && accept_mark(reader, ':') && parse_member(reader, name);
        json_decref(name);
    } while (ok && accept_mark(reader, ','));
    return ok && accept_mark(reader, '}');
}

static bool parse_note(weights_reader *reader, json_t *name) {
    const char *key = json_string_value(name);
    json_t *value = json_object_get(reader->metadata, key) ? NULL : parse_value(reader);
    return value && (json_object_set_new_nocheck(reader->metadata, key, value) == 0 || run_out_of_memory(reader));
}

static bool parse_entry(weights_reader *reader, json_t *name) {
    if (strcmp(json_string_value(name), METADATA) == 0) {
        if (reader->metadata)
            return false;
        reader->metadata = json_object();
        return reader->metadata ? parse_object(reader, parse_note) : run_out_of_memory(reader);
    }
    json_t *value = parse_value(reader);
    const bool is_kept = value && keep_tensor(reader, name, value);
    json_decref(value);
    return is_kept;
}

static bool parse_header(weights_reader *reader) {
    return (parse_object(reader, parse_entry) && !accept_mark(reader, '}') && reader->parsed == reader->header.count) ||
           refuse(reader, "the %s is damaged: its header is malformed near byte %u", reader->kind,
                  LENGTH_BYTES + reader->parsed);
}

/* ---- The metadata ---- */

/* Empty if it is missing. */
static const char *metadata(const weights_reader *reader, const char *key) {
    const char *value = json_string_value(json_object_get(reader->metadata, key));
    return value ? value : "";
}

static const char *after_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

/* The first line of `text` that `other` lacks, or NULL. */
static const char *first_line_missing(lrnn_heap *heap, const char *text, const char *other) {
    lrnn_names lines = {0};
    for (; *other; other = after_line(other))
        lrnn_names_add(heap, &lines, other, (uint32_t)strcspn(other, "\n"));
    while (*text && lrnn_names_find(&lines, text, (uint32_t)strcspn(text, "\n")) != LRNN_NONE)
        text = after_line(text);
    lrnn_names_free(heap, &lines);
    return *text ? text : NULL;
}

static int shown_length(const char *line) {
    const size_t length = strcspn(line, "\n"), most = 350;
    return (int)(length < most ? length : most);
}

static bool refuse_template(const weights_reader *reader, const char *stored) {
    const char *ours = first_line_missing(reader->heap, reader->signature.items, stored);
    const char *theirs = first_line_missing(reader->heap, stored, reader->signature.items);
    const char *name = reader->parameters->model->name;
    if (!ours && !theirs)
        return refuse(reader, "these weights belong to another template: %s orders or repeats its rules differently",
                      name);
    return refuse(reader, "these weights belong to another template than %s%s%.*s%s%.*s", name,
                  ours ? "\n  only the template has: " : "", ours ? shown_length(ours) : 0, ours ? ours : "",
                  theirs ? "\n  only the weights have: " : "", theirs ? shown_length(theirs) : 0, theirs ? theirs : "");
}

static bool has_annex(const weights_reader *reader) {
    return *metadata(reader, ANNEX);
}

static bool check_annex(const weights_reader *reader) {
    const char *version = metadata(reader, ANNEX);
    if (!has_annex(reader))
        return refuse(reader, "not a checkpoint: it has only weights");
    if (strcmp(version, ANNEX_VERSION) != 0)
        return refuse(reader, "the checkpoint has format version '%s', but this release reads only " ANNEX_VERSION,
                      version);
    return strcmp(metadata(reader, SEAL), in_hex(seal_of(reader->metadata)).text) == 0 ||
           refuse(reader, "the checkpoint is damaged or was altered: its seal does not match");
}

static bool check_metadata(const weights_reader *reader) {
    const char *version = metadata(reader, "version"), *signature = metadata(reader, "signature");
    if (strcmp(metadata(reader, "format"), FORMAT) != 0)
        return refuse(reader, "not a %s of lrnnc: its metadata lacks the format '" FORMAT "'", reader->kind);
    if (strcmp(version, VERSION) != 0)
        return refuse(reader, "the weights have format version '%s', but this release reads only " VERSION, version);
    if (strcmp(metadata(reader, "fingerprint"), fingerprint(signature).text) != 0)
        return refuse(reader, "the %s is damaged: its fingerprint does not match its signature", reader->kind);
    if ((reader->annex || (has_annex(reader) && strcmp(metadata(reader, "checksum"), UNCHECKED) != 0)) &&
        !check_annex(reader))
        return false;
    return reader->imports || strcmp(signature, reader->signature.items) == 0 || refuse_template(reader, signature);
}

/* ---- The tensors ---- */

static double decode_real(const unsigned char *bytes, uint32_t real_size) {
    double wide;
    float narrow;
    if (real_size == sizeof wide)
        return *(double *)memcpy(&wide, &(uint64_t){decode_bits(bytes, sizeof wide)}, sizeof wide);
    return *(float *)memcpy(&narrow, &(uint32_t){(uint32_t)decode_bits(bytes, sizeof narrow)}, sizeof narrow);
}

static bool has_shape(const stored_tensor *stored, lrnn_shape shape) {
    return stored->real_size && stored->rows == shape.rows && stored->cols == shape.cols;
}

/* Takes a member's prefix off the name, and returns the member, from 0. An import reads only the first. */
static uint32_t member_of(const char **name, const weights_reader *reader) {
    if (reader->imports || **name != ANNEX_MARK || lrnn_find_tensor(reader->parameters, *name) != LRNN_NONE)
        return 0;
    char *end;
    const unsigned long number = strtoul(*name + 1, &end, 10);
    if (*end != ':' || number < 2 || number > reader->parameters->members)
        return 0;
    *name = end + 1;
    return (uint32_t)number - 1;
}

/* Gives LRNN_NONE for one that an import passes over. */
static bool claim_tensor(uint32_t *tensor, uint32_t *member, weights_reader *reader, const stored_tensor *stored) {
    const char *name = json_string_value(stored->name);
    *member = member_of(&name, reader);
    const lrnn_error *failure = &reader->parameters->heap.error;
    if (reader->imports && !lrnn_rename_weight(&reader->name, reader->heap, reader->new_names, name))
        return false;
    *tensor = lrnn_require_tensor(reader->parameters, reader->imports ? reader->name.items : name);
    if (failure->status != LRNN_OK)
        return lrnn_pass_error(&reader->heap->error, failure);
    if (*tensor == LRNN_NONE)
        return reader->imports || refuse(reader, "the template has no weight '%s'", name);
    bool *is_read = &reader->is_read[(size_t)*tensor * reader->parameters->members + *member];
    if (*is_read)
        return refuse(reader, "the %s is damaged: it has tensor '%s' twice", reader->kind, name);
    *is_read = true;
    const lrnn_weight *weight = reader->parameters->tensors.items[*tensor].weight;
    if (reader->imports && !(weight->learnable && has_shape(stored, weight->shape)))
        *tensor = LRNN_NONE;
    return reader->imports || has_shape(stored, weight->shape) ||
           refuse(reader, "tensor '%s' must be F32 or F64, with the shape [%u,%u]", name, weight->shape.rows,
                  weight->shape.cols);
}

/* Any size will do for a tensor of a kind that we never decode. */
static bool has_its_size(const stored_tensor *stored) {
    const json_int_t size = stored->end - stored->start, item_size = stored->is_order ? 4 : stored->real_size;
    if (!item_size || stored->rows <= 0 || stored->cols <= 0)
        return true;
    return stored->rows <= size / stored->cols && size == stored->rows * stored->cols * item_size;
}

static bool read_data(weights_reader *reader, const stored_tensor *stored) {
    const char *name = json_string_value(stored->name);
    if (stored->start != reader->position || stored->end < stored->start || stored->end - stored->start > INT32_MAX ||
        !has_its_size(stored))
        return refuse(reader, "the %s is damaged: tensor '%s' is out of place", reader->kind, name);
    const size_t size = (size_t)(stored->end - stored->start);
    if (!LRNN_RESERVE(reader->heap, reader->bytes, size + 1) || !read_bytes(reader, reader->bytes.items, size))
        return false;
    reader->position = stored->end;
    reader->checksum += tensor_hash(name, reader->bytes.items, size);
    return true;
}

static void decode_tensor(void *block, const weights_reader *reader, const stored_tensor *stored,
                          const lrnn_tensor *tensor) {
    const lrnn_shape shape = tensor->weight->shape;
    for (uint32_t i = 0; i < lrnn_size(shape); i++)
        lrnn_set_real(block, (size_t)tensor->offset + lrnn_weight_slot(shape, i), reader->parameters->model->real_size,
                      decode_real(reader->bytes.items + (size_t)i * stored->real_size, stored->real_size));
}

static void take_tensor(weights_reader *reader, const stored_tensor *stored, uint32_t tensor, uint32_t member) {
    lrnn_parameters *parameters = reader->parameters;
    lrnn_tensor *entry = &parameters->tensors.items[tensor];
    entry->is_known = entry->is_set = true;
    reader->taken++;
    if (lrnn_is_constant(entry->weight))
        return;
    for (uint32_t i = member; i < (reader->imports ? parameters->members : member + 1); i++)
        decode_tensor(lrnn_member_values(parameters, i), reader, stored, entry);
    for (uint32_t i = 0; !reader->unusable && i < lrnn_weight_extent(entry->weight->shape); i++)
        if (!isfinite(lrnn_get_real(lrnn_member_values(parameters, member), (size_t)entry->offset + i,
                                    parameters->model->real_size)))
            reader->unusable = json_string_value(stored->name);
}

static bool read_tensor(weights_reader *reader, const stored_tensor *stored) {
    const char *name = json_string_value(stored->name);
    const bool is_of_annex =
        has_annex(reader) && *name == ANNEX_MARK && lrnn_find_tensor(reader->parameters, name) == LRNN_NONE;
    uint32_t tensor = LRNN_NONE, member = 0;
    if ((!is_of_annex && !claim_tensor(&tensor, &member, reader, stored)) || !read_data(reader, stored))
        return false;
    if (tensor != LRNN_NONE)
        take_tensor(reader, stored, tensor, member);
    return true;
}

/* ---- Resuming, for which the parameters must not move, nor change in anything but their values ---- */

static bool restore_order(const weights_reader *reader, const stored_tensor *stored) {
    const lrnn_words *order = reader->annex->order;
    if (!order || stored->rows != order->count || stored->cols != 1)
        return false;
    for (size_t i = 0; i < order->count; i++)
        order->items[i] = (uint32_t)decode_bits(reader->bytes.items + i * sizeof(uint32_t), sizeof(uint32_t));
    return true;
}

/* False if the run has no place for it. */
static bool restore_tensor(const weights_reader *reader, const stored_tensor *stored) {
    const lrnn_parameters *parameters = reader->parameters;
    const char *name = json_string_value(stored->name);
    uint32_t number = lrnn_find_tensor(parameters, name);
    void *block = parameters->values;
    for (uint32_t i = 0; number == LRNN_NONE && i < reader->annex->block_count; i++) {
        const char *prefix = reader->annex->blocks[i].prefix;
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            number = lrnn_find_tensor(parameters, name + strlen(prefix));
        block = reader->annex->blocks[i].values;
    }
    const lrnn_tensor *tensor = number == LRNN_NONE ? NULL : &parameters->tensors.items[number];
    if (!tensor || !tensor->is_known || !has_shape(stored, tensor->weight->shape))
        return false;
    if (!lrnn_is_constant(tensor->weight))
        decode_tensor(block, reader, stored, tensor);
    return true;
}

/* Tells whether the file has just the run's tensors. That is reported after the checksum, as damage is likelier. */
static bool restore_tensors(bool *all_fit, weights_reader *reader) {
    const lrnn_annex *annex = reader->annex;
    const size_t known = reader->parameters->tensors.count - lrnn_unseen_count(reader->parameters);
    *all_fit = reader->stored.count == known * (1 + annex->block_count) + (annex->order != NULL);
    for (uint32_t i = 0; i < reader->stored.count; i++) {
        const stored_tensor *stored = &reader->stored.items[i];
        if (!read_data(reader, stored))
            return false;
        *all_fit &= stored->is_order ? restore_order(reader, stored) : restore_tensor(reader, stored);
    }
    return true;
}

/* ---- The whole ---- */

/* An empty tensor starts where the next one does. */
static int compare_places(const void *a, const void *b) {
    const stored_tensor *first = a, *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->end > second->end) - (first->end < second->end);
}

static bool make_room_for_members(const weights_reader *reader) {
    const char *text = metadata(reader, MEMBERS);
    char *end;
    const unsigned long count = strtoul(text, &end, 10);
    if (reader->imports || !*text)
        return true;
    if (*end || count < 1 || count > LRNN_MOST_MEMBERS)
        return refuse(reader, "the %s is damaged: its number of members is malformed", reader->kind);
    return lrnn_add_members(reader->parameters, (uint32_t)count) ||
           lrnn_pass_error(&reader->heap->error, &reader->parameters->heap.error);
}

/* Every member needs the template's weights, and each embedded atom that another member has. */
static bool check_complete(const weights_reader *reader) {
    const lrnn_parameters *parameters = reader->parameters;
    for (uint32_t i = 0; i < parameters->tensors.count; i++) {
        uint32_t count = 0;
        for (uint32_t member = 0; member < parameters->members; member++)
            count += reader->is_read[(size_t)i * parameters->members + member];
        if (count < parameters->members && (count > 0 || i < parameters->model->weight_count))
            return refuse(reader, "the file lacks the weight '%s'%s", lrnn_tensor_name(parameters, i),
                          count ? " of some member" : "");
    }
    return true;
}

static bool read_tensors(weights_reader *reader) {
    const size_t most =
        ((size_t)reader->parameters->tensors.count + reader->stored.count) * reader->parameters->members;
    reader->is_read = lrnn_allocate(reader->heap, most * sizeof *reader->is_read);
    bool ok = reader->is_read;
    for (uint32_t i = 0; ok && i < reader->stored.count; i++)
        ok = read_tensor(reader, &reader->stored.items[i]);
    ok = ok && (reader->imports || check_complete(reader));
    lrnn_release(reader->heap, reader->is_read, most * sizeof *reader->is_read);
    return ok;
}

static bool check_data(const weights_reader *reader) {
    const char *checksum = metadata(reader, "checksum");
    if (fgetc(reader->file) != EOF)
        return refuse(reader, "the %s is damaged: it goes on past its last tensor", reader->kind);
    if (strcmp(checksum, UNCHECKED) != 0 && strcmp(checksum, in_hex(reader->checksum).text) != 0)
        return refuse(reader, "the %s is damaged or was altered: its checksum does not match", reader->kind);
    return !reader->unusable ||
           refuse(reader, "tensor '%s' has a value that is not finite in this model's precision", reader->unusable);
}

/* Takes the digits of one hash from `text`. */
static bool read_hash(uint64_t *hash, const char **text) {
    *hash = 0;
    for (const char *end = *text + HASH_DIGITS; *text < end; ++*text) {
        const char digit = **text;
        const bool is_letter = digit >= 'a' && digit <= 'f';
        if (!is_letter && (digit < '0' || digit > '9'))
            return false;
        *hash = *hash << 4 | (uint64_t)(is_letter ? digit - 'a' + 10 : digit - '0');
    }
    return true;
}

/* An import is for going on to other data, so it leaves the recipe behind. */
static bool read_provenance(const weights_reader *reader) {
    lrnn_provenance *provenance = &reader->parameters->provenance;
    const char *recipe = metadata(reader, RECIPE), *queries = metadata(reader, QUERIES);
    bool ok = reader->imports || !*recipe || read_hash(&provenance->recipe, &recipe);
    while (ok && *queries) {
        uint64_t hash;
        ok = read_hash(&hash, &queries);
        lrnn_add_to_sketch(provenance, hash);
    }
    return ok || refuse(reader, "the %s is damaged: its record of what it was trained on is malformed", reader->kind);
}

static bool read_weights(weights_reader *reader) {
    if (!make_room_for_members(reader) || !read_tensors(reader))
        return false;
    return check_data(reader) && read_provenance(reader);
}

/* Reads as far as the end of the header. Close it even if this fails. */
static bool open_reader(weights_reader *reader) {
    reader->kind = reader->annex ? "checkpoint" : "weights file";
    if (!(reader->file = fopen(reader->path, "rb")))
        return cannot_read(reader);
    if (!reader->imports && !lrnn_join_signature(&reader->signature, reader->heap, reader->parameters->model))
        return false;
    if (!read_header(reader) || !parse_header(reader) || !check_metadata(reader))
        return false;
    if (reader->stored.count > 1)
        qsort(reader->stored.items, reader->stored.count, sizeof *reader->stored.items, compare_places);
    return true;
}

static bool close_reader(weights_reader *reader, bool ok) {
    for (uint32_t i = 0; i < reader->stored.count; i++)
        json_decref(reader->stored.items[i].name);
    json_decref(reader->metadata);
    json_decref(reader->new_names);
    LRNN_FREE(reader->heap, reader->name);
    LRNN_FREE(reader->heap, reader->stored);
    LRNN_FREE(reader->heap, reader->bytes);
    LRNN_FREE(reader->heap, reader->header);
    LRNN_FREE(reader->heap, reader->signature);
    if (reader->file)
        fclose(reader->file);
    return ok;
}

bool lrnn_load_weights(lrnn_parameters *parameters, lrnn_heap *heap, const char *path) {
    weights_reader reader = {.parameters = parameters, .heap = heap, .path = path};
    return close_reader(&reader, open_reader(&reader) && read_weights(&reader));
}

bool lrnn_import_weights(uint32_t *count, lrnn_parameters *parameters, lrnn_heap *heap, const char *path) {
    weights_reader reader = {.parameters = parameters, .heap = heap, .path = path, .imports = true};
    if (open_reader(&reader))
        reader.new_names = lrnn_pair_rules(heap, parameters->model, metadata(&reader, "signature"));
    bool ok = reader.new_names && read_weights(&reader);
    *count = reader.taken;
    if (ok && reader.taken == 0)
        ok = refuse(&reader, "none of its weights has the shape, and the rule or the $name, of a learnable one of %s",
                    parameters->model->name);
    return close_reader(&reader, ok);
}

json_t *lrnn_read_annex_notes(lrnn_heap *heap, const char *path, lrnn_parameters *parameters) {
    weights_reader reader = {
        .parameters = parameters, .heap = heap, .path = path, .imports = !parameters, .annex = &(lrnn_annex){0}};
    json_t *notes = open_reader(&reader) ? json_incref(reader.metadata) : NULL;
    close_reader(&reader, true);
    return notes;
}

bool lrnn_load_with_annex(lrnn_parameters *parameters, lrnn_heap *heap, const char *path, const lrnn_annex *annex) {
    weights_reader reader = {.parameters = parameters, .heap = heap, .path = path, .annex = annex};
    bool all_fit = false;
    bool ok = open_reader(&reader);
    if (ok && !json_equal(reader.metadata, annex->notes))
        ok = refuse(&reader, "another run is writing this checkpoint");
    ok = ok && restore_tensors(&all_fit, &reader);
    ok = ok && check_data(&reader);
    if (ok && !all_fit)
        ok = refuse(&reader, "the checkpoint is of a run on other data or weights: the embedded atoms differ");
    return close_reader(&reader, ok);
}
