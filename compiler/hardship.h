/* How lrnnc and the importer end when the machine runs short. */
#ifndef LRNNC_HARDSHIP_H
#define LRNNC_HARDSHIP_H

/* From now on, running out of memory prints an error in this program's name and exits with status 1, and a file that
 * outgrows `ulimit -f` is a failed write. */
void prepare_for_hardship(const char *program);

#endif
