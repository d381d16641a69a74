from sureshot._ort import errors, interface

globals().update(errors.ALL, **{name: getattr(interface, name) for name in interface.__all__})
