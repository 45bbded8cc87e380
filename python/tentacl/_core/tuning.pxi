# What the tuner needs of the OpenCL back end.

def set_trial(int number):
    """Give each kernel that this thread configures its candidate of this number; -1 ends that."""
    cpp.set_trial(number)
