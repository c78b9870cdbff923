"""A resolver for one server, which a test can change or stall. nss_wrapper is not safe for threads while it reloads."""
SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found)
{
    __typeof__(getaddrinfo) *next = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo literal = *hints, **tail = found;
    char address[64], listed[256];
    literal.ai_flags |= AI_NUMERICHOST;
    if (!name)
        return next(name, service, &literal, found);
    while (strncmp(name, "slow.", 5) == 0 && access(GATE, F_OK) != 0)
        usleep(20000);
    FILE *hosts = fopen(HOSTS, "re");
    while (fscanf(hosts, "%63s %255s", address, listed) == 2) {
        if (strcmp(name, listed) == 0 && next(address, service, &literal, tail) == 0)
            tail = &(*tail)->ai_next;
    }
    fclose(hosts);
    return tail == found ? next(name, service, &literal, found) : 0;
}
"""


class Names:
    """Only addresses and the names that are set resolve. Those that start with "slow." wait for the gate."""

    def __init__(self, lab, gate):
        self.lab = lab
        self.hosts, self.library = lab.new_path("hosts"), lab.new_path("names.so")
        paths = (f'-DGATE="{gate.path}"', f'-DHOSTS="{self.hosts}"')
        lab.run("cc", "-shared", "-fPIC", *paths, "-o", self.library, lab.new_file("names.c", SOURCE))
        self.set()

    def set(self, *lines):
        """Each is an address and a name."""
        self.lab.new_file("hosts", "".join(f"{line}\n" for line in lines)).rename(self.hosts)

    def serve(self, serve, *flags):
        plain = self.lab.environment
        options = plain["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        self.lab.environment = {**plain, "LD_PRELOAD": str(self.library), "ASAN_OPTIONS": options}
        server = serve("--heartbeat", "1s", *flags)
        self.lab.environment = plain
        return server
