#!/bin/sh
# Prints the C file that defines sources.h for the files named, less any that says it is not for predictors.
set -e
echo '#include "driver/predictor.h"'
echo 'const embedded_source embedded_sources[] = {'
for path; do
    grep -q '^#error "predictors do without' "$path" && continue
    printf '{"%s", (const char *const[]){\n' "$path"
    LC_ALL=C sed 's/[\\"?]/\\&/g; s/.*/"&\\n",/' "$path"
    echo '0}},'
done
echo '{0, 0}};'
