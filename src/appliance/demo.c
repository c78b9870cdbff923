/* The demo runs a real server and a real agent, and drives them with the real varroactl. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "assembly.h"
#include "varroa/appliance.h"
#include "varroa/base/file.h"
#include "varroa/base/signals.h"
#include "varroa/base/spawn.h"
#include "varroa/base/text.h"

#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

static const char sample_build[] =
    "echo \"Build $BUILD_NUMBER on $NODE_NAME ($(uname -sm))\"; "
    "for step in fetch compile test; do echo \"  $step\"; sleep 0.2; done; echo Done";

typedef struct {
    char *program;
    char *directory;
    GStrv environment;
    pid_t agent;
} Demo;

static void demo_clear(Demo *demo)
{
    if (demo->agent > 0 && kill(demo->agent, SIGTERM) == 0)
        waitpid(demo->agent, NULL, 0);
    if (demo->directory)
        vr_directory_remove(demo->directory);
    g_free(demo->program);
    g_free(demo->directory);
    g_strfreev(demo->environment);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Demo, demo_clear)

static void heading(const char *text)
{
    printf(isatty(STDOUT_FILENO) ? "\n\033[1m%s\033[0m\n" : "\n== %s\n", text);
}

/* Runs varroactl. With @output, its standard output is kept there, and the command is not shown. */
static bool varroactl(const Demo *demo, const char *const *words, char **output, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "varroactl");
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autofree char *line = vr_shell_join((const char *const *)argv);
    if (!output)
        printf("$ %s\n", line);
    fflush(stdout);

    g_autofree char *path = g_build_filename(demo->directory, "output", NULL);
    g_auto(VrFd) kept = output ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    int status = 0;
    pid_t pid =
        vr_spawn(&(VrSpawn){demo->program, (const char *const *)argv, (const char *const *)demo->environment,
                            -1, output ? kept : STDOUT_FILENO, output ? -1 : STDOUT_FILENO, false},
                 error);
    if (pid < 0)
        return false;
    if (waitpid(pid, &status, 0) < 0 || vr_exit_code(status) != 0)
        return vr_fail(error, VR_ERROR_FAILED, "the demo stopped at: %s", line);
    return !output || (g_file_get_contents(path, output, NULL, error) && g_strstrip(*output));
}

static bool start_agent(Demo *demo, GError **error)
{
    g_autofree char *line = NULL;
    g_auto(GStrv) argv = NULL;
    if (!varroactl(demo, WORDS("runner", "command", "lin-1"), &line, error) ||
        !g_shell_parse_argv(line, NULL, &argv, error))
        return false;
    demo->agent =
        vr_spawn(&(VrSpawn){demo->program, (const char *const *)argv, NULL, -1, -1, -1, false}, error);
    if (demo->agent < 0)
        return false;

    for (int attempt = 0; attempt < 200; attempt++) {
        g_autofree char *text = NULL;
        if (!varroactl(demo, WORDS("get", "runner", "lin-1", "-o", "json"), &text, error))
            return false;
        json_auto_t *runner = vr_json_parse(text, strlen(text), NULL);
        if (vr_json_bool(runner, "status.connected"))
            return true;
        g_usleep(100000);
    }
    return vr_fail(error, VR_ERROR_FAILED, "the demo's agent did not connect within 20 seconds");
}

static bool show_runner(Demo *demo, GError **error)
{
    g_autofree char *work = g_build_filename(demo->directory, "runner", NULL);
    g_autofree char *ignored = NULL;
    heading("Two teams");
    if (!varroactl(demo, WORDS("team", "create", "payments"), NULL, error) ||
        !varroactl(demo, WORDS("team", "create", "search"), NULL, error))
        return false;

    heading("A runner for payments: this machine, dialling in through the door");
    printf("$ varroactl runner register lin-1 --tenant payments --labels linux --remote-fs %s\n", work);
    if (!varroactl(demo,
                   WORDS("runner", "register", "lin-1", "--tenant", "payments", "--labels", "linux",
                         "--remote-fs", work),
                   &ignored, error))
        return false;
    puts("$ varroa agent ... &    (the command that register prints, with the runner's token)");
    return start_agent(demo, error) && varroactl(demo, WORDS("get", "runners"), NULL, error);
}

static bool show_builds(const Demo *demo, GError **error)
{
    heading("A build for payments");
    if (!varroactl(demo,
                   WORDS("run", "--tenant", "payments", "--label", "payments-linux", "--follow", "--", "sh",
                         "-c", sample_build),
                   NULL, error))
        return false;

    heading("Team search asks for the same runner, and is held off it");
    g_autofree char *id = NULL;
    puts("$ varroactl run --tenant search --label payments-linux -- hostname");
    if (!varroactl(demo, WORDS("run", "--tenant", "search", "--label", "payments-linux", "--", "hostname"),
                   &id, error))
        return false;
    puts(id);
    return varroactl(demo, WORDS("why", id), NULL, error);
}

static void suggest(const Demo *demo, const char *url, const char *link)
{
    g_autofree char *programs = g_path_get_dirname(demo->program);
    g_autofree char *token_file = g_build_filename(demo->directory, "data", "admin.token", NULL);
    g_autofree char *quoted_programs = vr_shell_join(WORDS(programs));
    g_autofree char *quoted_token_file = vr_shell_join(WORDS(token_file));
    heading("Try next, in another terminal");
    printf("export PATH=%s:$PATH VARROACTL_SERVER=%s\n"
           "export VARROACTL_API_KEY=$(cat %s)\n"
           "varroactl builds\n"
           "varroactl run --tenant payments --follow -- uname -a\n"
           "varroactl describe runner lin-1\n"
           "varroactl --help\n\n"
           "The demo's builds run as the server's own user (%s), so they can read whatever it can, the\n"
           "server's keys included. Real runners are other machines, or at least other users.\n",
           quoted_programs, url, quoted_token_file, g_get_user_name());
    heading("Or open the dashboard");
    printf("%s\n\nThat link signs one browser in, within an hour; \"varroactl dashboard\" prints another.\n"
           "Still serving on %s. Ctrl-C stops the demo and removes its files.\n",
           link, url);
    fflush(stdout);
}

static VrAssembly *start_server(VrArgs *args, VrSettings *settings, GError **error)
{
    g_autoptr(GError) fault = NULL;
    VrAssembly *assembly = vr_assembly_start(settings, &fault);
    if (!assembly && fault->code == VR_ERROR_EXISTS && !vr_args_has(args, "listen")) {
        settings->port = 0;
        return vr_assembly_start(settings, error);
    }
    if (!assembly)
        g_propagate_error(error, g_steal_pointer(&fault));
    return assembly;
}

static bool sign_in(Demo *demo, const VrSettings *settings, const VrAssembly *assembly, GError **error)
{
    g_autofree char *path = g_build_filename(settings->data_directory, "admin.token", NULL);
    g_autofree char *token = vr_file_read_line(path, error);
    if (!token)
        return false;
    g_autofree char *no_contexts = g_build_filename(demo->directory, "varroactl.yaml", NULL);
    demo->environment =
        g_environ_setenv(g_get_environ(), "VARROACTL_SERVER", vr_assembly_url(assembly), TRUE);
    demo->environment = g_environ_setenv(demo->environment, "VARROACTL_API_KEY", token, TRUE);
    demo->environment = g_environ_setenv(demo->environment, "VARROACTL_CONFIG", no_contexts, TRUE);
    return true;
}

static bool run_demo(VrArgs *args, GError **error)
{
    g_autoptr(VrLoop) loop = vr_loop_new("main");
    G_GNUC_UNUSED g_autoptr(VrSignals) signals = vr_signals_new(loop, NULL, NULL);
    g_autoptr(VrSettings) settings = vr_settings_read(args, error);
    if (!settings)
        return false;
    if (settings->tls)
        return vr_fail(
            error, VR_ERROR_USAGE,
            "the demo listens on loopback only; for a server that others reach, use \"varroa serve\"");

    g_auto(Demo) demo = {0};
    if (!(demo.program = g_file_read_link("/proc/self/exe", error)) ||
        !(demo.directory = g_dir_make_tmp("varroa-demo-XXXXXX", error)))
        return false;
    g_free(settings->data_directory);
    settings->ca_directory = settings->data_directory = g_build_filename(demo.directory, "data", NULL);
    /* The agent must dial the server directly, whatever proxy this shell has. */
    g_setenv("no_proxy", "*", TRUE);

    g_autoptr(VrAssembly) assembly = start_server(args, settings, error);
    if (!assembly || !sign_in(&demo, settings, assembly, error))
        return false;
    printf("Varroa " VR_VERSION " is serving on %s, from the temporary directory %s.\n",
           vr_assembly_url(assembly), demo.directory);
    g_autofree char *link = NULL;
    if (!show_runner(&demo, error) || !show_builds(&demo, error) ||
        !varroactl(&demo, WORDS("dashboard"), &link, error))
        return false;
    suggest(&demo, vr_assembly_url(assembly), link);
    vr_loop_run(loop);
    return true;
}

const VrCommand vr_command_demo = {
    .name = "demo",
    .usage = "[--listen HOST:PORT]",
    .summary = "Show a server, two teams, a runner and a build, then keep serving",
    .details = "Everything lives in a temporary directory, and builds run as you.",
    .flags =
        (const VrFlag[]){{"listen", "HOST:PORT", "a loopback address; by default port 7420, or a free one"},
                         {0}},
    .run = run_demo,
};
