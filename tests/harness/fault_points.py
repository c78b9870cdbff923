"""Arming the fault points of include/varroa/base/fault_point.h."""


class FaultPoints:
    """For the servers that the lab starts from now on."""

    def __init__(self, lab):
        self.directory = lab.new_directory("fault-points")
        (self.directory / "reached").touch()
        lab.environment["VARROA_FAULT_POINTS"] = str(self.directory)

    def path(self, place, job, position):
        return self.directory / f"{place} payments_{job} {position}"

    def arm(self, *point):
        self.path(*point).touch()

    def has_fired(self, *point):
        return not self.path(*point).exists()

    def take_reached(self):
        """Each job's points since the last call, as (place, position)."""
        reached = {}
        for line in (self.directory / "reached").read_text().splitlines():
            place, job, position = line.split()
            reached.setdefault(job.removeprefix("payments_"), set()).add((place, int(position)))
        (self.directory / "reached").write_text("")
        return reached
