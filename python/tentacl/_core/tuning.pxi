# What the tuner needs of the OpenCL back end.

def set_trial(picks):
    """Make this thread's new kernels follow these picks, not the stored ones. None ends that."""
    if picks is None:
        cpp.end_trial()
    else:
        cpp.begin_trial(picks)


cdef cpp.Tuning* tuning_of(Device device) except NULL:
    if device.native.is_host:
        raise ValueError("the CPU has nothing to tune")
    return cpp.tuning_of(cpp.backend_of(device.native))


def stored_winners(Device device not None):
    """Return the name of the best candidate for each key that has been tuned on a device."""
    return tuning_of(device).winners()


def store_winners(Device device not None, winners):
    """Add to those, for this process and for later ones."""
    tuning_of(device).keep(winners)
