// NVRTC of version MAJOR.MINOR. Its output is one line: the architecture and the version.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const int architectures[] = {
#if MAJOR == 12
    50, 61, 70,
#endif
    75, 80, 86, 89, 90,
#if MAJOR == 13 || MINOR >= 9
    100, 103, 120, 121,
#endif
};
enum { COUNT = sizeof architectures / sizeof *architectures };

typedef struct { char ptx[64], cubin[64], log[64]; } Program;

int nvrtcVersion(int *major, int *minor) { *major = MAJOR, *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int *count) { *count = COUNT; return 0; }
int nvrtcGetSupportedArchs(int *to) { memcpy(to, architectures, sizeof architectures); return 0; }
const char *nvrtcGetErrorString(int status) { return "invalid option"; }
int nvrtcCreateProgram(Program **program) { *program = calloc(1, sizeof **program); return 0; }
int nvrtcDestroyProgram(Program **program) { free(*program); return 0; }

int nvrtcCompileProgram(Program *program, int count, const char **options) {
    const char *name = "_";
    for (int i = 0; i < count; i++)
        if (strstr(options[i], "--gpu-architecture=")) name = strchr(options[i], '=') + 1;
    int wanted = atoi(strchr(name, '_') + 1);
    for (int i = 0; i < COUNT; i++) {
        if (architectures[i] != wanted) continue;
        sprintf(program->ptx, "compute_%d by %d.%d", wanted, MAJOR, MINOR);
        if (*name == 's') sprintf(program->cubin, "%s by %d.%d", name, MAJOR, MINOR);
        return 0;
    }
    strcpy(program->log, "invalid value for --gpu-architecture");
    return 5;
}

// Text counts its NUL even when it is empty, but a virtual architecture has no cubin at all.
#define OUTPUT(Name, field, least)                                  \
    int nvrtcGet##Name##Size(Program *program, size_t *size) {      \
        *size = *program->field ? strlen(program->field) + 1 : least; \
        return 0;                                                   \
    }                                                               \
    int nvrtcGet##Name(Program *program, char *to) {                \
        if (*program->field || least) strcpy(to, program->field);   \
        return 0;                                                   \
    }
OUTPUT(PTX, ptx, 1)
OUTPUT(CUBIN, cubin, 0)
OUTPUT(ProgramLog, log, 1)
