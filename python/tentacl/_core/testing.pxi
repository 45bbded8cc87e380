# Switches for the test suite. They affect every thread.

def kernel_variants(device):
    """Return the names of a device's kernel variants."""
    names = cpp.backend_of((<Device>get_device(device)).native).variants()
    return [name.data()[:name.size()] for name in names]


def force_variants(names):
    """Use these variants wherever they are able to run."""
    cpp.force_variants(names)
    cpp.Call.forget_all()


def plant_fault(str right, str wrong):
    """Compile OpenCL kernels with one text in place of another. Empty texts end that."""
    cpp.plant_fault(right, wrong)
    cpp.Call.forget_all()


def record_launches(bint enabled):
    """Start or stop noting launches, and return the variants noted since the last call."""
    cpp.recording_launches = enabled
    return cpp.take_launches()


def cpu_isas():
    """Return the instruction sets that this processor can run, slowest first."""
    return cpp.supported_isas()


def set_cpu_isa(str name):
    """Use this instruction set, and return the one used before."""
    previous = cpp.isa()
    cpp.set_isa(name)
    cpp.Call.forget_all()
    return previous


def default_thread_count(str root):
    """Return the thread count that /proc and /sys under `root` would give."""
    return cpp.default_thread_count(root)
