/* Finding a machine's dialect. A way that is wrong fails at once, and sh is first, so that it costs a POSIX
 * machine nothing. */
#include "shell.h"
#include "varroa/base/text.h"

const VrShellWay vr_shell_ways[] = {{&vr_dialect_posix, "sh"},
                                    {&vr_dialect_powershell, NULL},
                                    {&vr_dialect_powershell, "pwsh"},
                                    {&vr_dialect_powershell, "powershell"},
                                    {0}};

static const VrShellWay *first_way_from(const VrMachine *machine, const VrShellWay *way)
{
    for (; way->dialect; way++) {
        if ((!machine->required || way->dialect == machine->required) &&
            (way->program || machine->link->driver->start_line))
            return way;
    }
    return NULL;
}

void vr_machine_find_shell(VrMachine *machine, const char *name)
{
    /* An sh there would be Git's or Cygwin's, which cannot stop native programs. */
    machine->required = machine->link->windows ? &vr_dialect_powershell : NULL;
    for (const VrShellWay *way = vr_shell_ways; way->dialect; way++) {
        if (vr_str_equal(name, way->dialect->name))
            machine->required = way->dialect;
    }
    machine->way = first_way_from(machine, vr_shell_ways);
    machine->searching = true;
}

bool vr_machine_try_next_way(VrMachine *machine, const VrShellWay *failed)
{
    const VrShellWay *next = first_way_from(machine, failed + 1);
    machine->way = next ?: first_way_from(machine, vr_shell_ways);
    return next != NULL;
}

const char *vr_machine_shell(const VrMachine *machine)
{
    return machine->way->dialect->name;
}

char *vr_machine_format_call(const VrMachine *machine, const char *const *call)
{
    GString *script = g_string_new(NULL);
    machine->way->dialect->append_call(script, call);
    return g_string_free(script, FALSE);
}
