/* The output folder. Its files appear together at the end, and a folder that was made for them goes if they do not. */
#ifndef IMPORTER_OUTPUT_H
#define IMPORTER_OUTPUT_H

#include "base/output_file.h"
#include "import/options.h"

#include <stdio.h>

/* Refuses a path that holds anything, such as a template that has been edited. */
void check_output_folder(const char *path);
void open_output_folder(const char *path);
void close_output_folder(void);

/* Append to `text`, and call flush_output now and then. */
typedef struct {
    const char *name;
    lrnn_output_file *file;
    GString *text;
} output;

output open_output(const char *name);
void flush_output(output *out);
void close_output(output *out);

/* Such as "valExamples.txt", for the kind "Examples" or "Queries". Without a split, training data has no prefix. */
const char *part_file(part p, const char *kind, bool is_split);

/* Prints how many queries a file got. */
void report_part(const char *file, uint32_t count);

#endif
