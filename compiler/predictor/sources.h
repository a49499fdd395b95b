/* The runtime's files that predictors are made of, built into lrnnc by embed.sh. */
#ifndef LRNNC_PREDICTOR_SOURCES_H
#define LRNNC_PREDICTOR_SOURCES_H

typedef struct {
    const char *path;         /* as an #include spells it; NULL after the last */
    const char *const *lines; /* up to NULL */
} embedded_source;

extern const embedded_source embedded_sources[];

#endif
