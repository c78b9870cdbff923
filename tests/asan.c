/* ASan's settings for every process, even one that starts with no environment. */

const char *__asan_default_options(void);

/* CI compiles UBSan's checks as illegal instructions. This prints the stack of one that is reached. */
const char *__asan_default_options(void)
{
    return "handle_sigill=1";
}
