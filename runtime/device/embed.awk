# Prints a header as a C array of lines, with the headers that it includes pasted in, and the system's left out.
# usage: awk -v name=ARRAY -f embed.awk HEADER, in the folder runtime
function paste(path,    line, parts) {
    while ((getline line < path) > 0) {
        if (split(line, parts, "\"") == 3 && parts[1] == "#include ") {
            if (parts[2] != "kernels/vector_math.h" && (!pasted[parts[2]]++ || parts[2] ~ /transformations/))
                paste(parts[2])
        } else if (line !~ /^#include </) {
            gsub(/[\\"?]/, "\\\\&", line)
            print "\"" line "\\n\","
        }
    }
    close(path)
}

BEGIN {
    print "const char *const " name "[] = {"
    paste(ARGV[1])
    print "0};"
}
