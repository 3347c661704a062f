"""The English for each topic.

A field takes the remark's fact of that name. A tuple reads "a, b and c", unless the field names another separator after
a colon. `:a` puts "a" or "an" before a word, and `:file` words the user's requirements as those of a file under check.
"""

from __future__ import annotations

from jaxfix.model.remarks import Topic

_RUN = "`jaxfix run -- COMMAND` (or add --persist)"
_DECLARE = "declare the target with --cuda 12 (and --gpu NAME) or --machine FILE; for the CPU build, add --cpu."

TEMPLATES = {
    # Parts of sentences.
    Topic.SENTENCES: "{sentences: }",
    Topic.ONLY_REPORTED: "{statement} (reported, not reproduced: {source})",
    Topic.NEED_OF_USER: "you asked for {requirement}",
    Topic.NEED_OF_FILE: "it has {requirement}",
    Topic.NEED_OF_MOVE: "--relax chose {requirement}",
    Topic.NEED_OF_PACKAGE: "{by} needs {requirement}",
    Topic.NEED_OF_RULE: "{requirement} is needed: {why}",
    Topic.CPU_OPTION: "{jax}",
    Topic.ACCELERATED_OPTION: "{jax} on {backend}",
    Topic.GPU: "{family:a} GPU (capability {capability})",
    Topic.UNKNOWN_GPU: "this GPU (capability {capability})",
    Topic.DRIVER_VERSION: "this one is {version}",
    Topic.DRIVER_CEILING: "this one runs CUDA {ceiling} at most",
    Topic.CUDNN_OF_TOOLKIT: "the cuDNN of the toolkit at {root}",
    Topic.LOCAL_CUDNN: "the local cuDNN",
    Topic.PTXAS_OF_TOOLKIT: "the ptxas of the toolkit at {root}",
    Topic.PTXAS_BEFORE_PIPS: "{path}, which this release takes before pip's ptxas,",
    Topic.PTXAS_BEFORE_TOOLKITS: "{path}, which XLA takes before the toolkit's ptxas,",
    Topic.PTXAS_IN_USE: "XLA would use {path}. It",
    # Why a rule applies.
    Topic.UNPROVEN_MAJOR: "{jax} is not known to work with {name} {major}",
    Topic.CUDNN_OF_BUILD: "{jaxlib} needs cuDNN {oldest} or a later {major}.x",
    Topic.NEXT_CUDA_MAJOR: "later ones belong to CUDA {major}",
    Topic.TOOLKIT_OF_GPU: "a GPU of capability {capability} needs CUDA {cuda}",
    Topic.CUDNN_ON_SHAKY_DRIVER: "later ones are reported to fail on drivers {first} to {last}",
    Topic.IN_CASE_OF_OLD_GPU: "the GPU is unknown, and {why}",
    Topic.CONDA_INSTALLED_IT: "conda installed it",
    Topic.BUILT_FOR_NUMPY_1: "{package} was compiled for NumPy 1",
    Topic.MOVES_WITH_JAX: "it is installed, and must fit the new jax",
    # Objections: the packages.
    Topic.NEED_BROKEN: "{need}",
    Topic.NEEDS_CLASH: "{needs:, but }",
    Topic.NEEDS_LEAVE_NO_WHEEL: "{parts:, and }",
    Topic.NOTHING_FITS: "no {name} fits beside the other packages",
    Topic.RELEASE_NOT_ON_OFFER: "{need}, and no such release is on offer",
    Topic.PROJECT_NOT_ON_OFFER: "no {name} is on offer",
    Topic.DOES_NOT_SETTLE: "the search did not settle; give the packages that you can a lower bound",
    Topic.REPLACES_CONDAS: "pip must replace the {name} that conda installed",
    Topic.KNOWN_BAD: "it {flaw}",
    Topic.OTHER_JAXLIB: "it accepts {jaxlib}, but was released with another",
    Topic.ONE_CUDA_MAJOR: "an environment holds one CUDA major, and {tie}",
    Topic.BUILT_FOR_CUDA: "{by} needs CUDA {major}",
    Topic.NEEDS_EXTRA: "{by} needs {name}[{extras:,}]{spec}",
    Topic.MISNAMED_FILE: "the file of {release} holds {found}",
    Topic.INVALID_REQUIREMENT: "{release} has an invalid requirement, {line}, which only uv and pip<24.1 accept",
    Topic.NEEDS_PYTHON: "{release} needs Python {wanted}, and this is {python}",
    Topic.NEEDS_GLIBC: "{release} needs glibc {wanted}, and the target has {glibc}",
    Topic.NEEDS_GLIBC_AT_ALL: "{release} needs glibc {wanted}, and the target has another C library",
    Topic.OTHER_PYTHONS: "{release} has wheels for Python {pythons}, not {python}",
    Topic.NO_WHEEL: "{release} has no wheel for {platform}",
    Topic.LACKS_EXTRA: "{jax} has no extra named {extra}",
    # Objections: the libraries that use jax.
    Topic.MEASURED_FLOOR: "{library} fails with a jax before {jax}",
    Topic.MEASURED_CEILING: "{library} fails with a jax after {jax}",
    Topic.NAME_HAS_GONE: "{library} uses {name}, which is gone after jax {jax}",
    Topic.NAME_CAME_LATER: "{library} uses {name}, which came with jax {jax}",
    Topic.FAILED_WHEN_RUN: "{library} failed the smoke test with jax {jax}",
    Topic.CODE_NAME_HAS_GONE: "{name} ({where}) is gone after {release}",
    Topic.CODE_NAME_CAME_LATER: "{name} ({where}) came with {release}",
    Topic.CODE_NAME_WENT_WITH: "{name} ({where}) is gone from {release} on",
    Topic.ONCE_CAME_WITH: "{module} ({where}) is imported but not declared, and {release} used to bring it",
    Topic.IS_WELL_KNOWN: "{module} ({where}) is imported but not declared",
    Topic.PROGRAM_FAILED_WITH: "the program failed with {release} ({error})",
    # Objections: the driver and the GPUs.
    Topic.MAJOR_UNAUDITED: "CUDA {major} is newer than jaxfix's rules",
    Topic.DRIVER_UNKNOWN: "the driver is unknown, and CUDA 12 runs on more drivers",
    Topic.GPU_UNKNOWN: "the GPU is unknown, and CUDA 12 runs on more GPUs",
    Topic.CUDA_DROPPED_GPU: "CUDA {major} cannot use {gpu}",
    Topic.JAX_DROPPED_GPU: "it has no code for {gpu}",
    Topic.GPU_NEEDS_JAX: "{gpu} needs jax {jax} or later",
    Topic.GPU_NEEDS_CUDA: "{gpu} needs CUDA {cuda}",
    Topic.DRIVER_BELOW_FLOOR: "CUDA {major} needs driver {floor} or later, and {driver}",
    Topic.DRIVER_BEFORE_MAJOR: "CUDA {major} needs a driver made for it, and {driver}",
    Topic.DRIVER_BEFORE_WHEELS: "with pip's libraries it needs a driver for CUDA 11.8 (520 or later)",
    Topic.DRIVER_BEFORE_TOOLKIT: "it needs a driver as new as the toolkit at {root} (CUDA {cuda})",
    Topic.SHAKY_DRIVER: "jax after {jax} may fail on drivers {first} to {last}, and works from {sound}",
    Topic.NEEDS_NVML: (
        "from jax {jax}, it sees no GPU without the driver's libnvidia-ml.so.1, which does not start here "
        "(a container gets it with NVIDIA_DRIVER_CAPABILITIES=compute,utility)"
    ),
    # Objections: the libraries and ptxas.
    Topic.BEFORE_PIP_LIBRARIES: "jaxlib before 0.4.7 cannot find pip's CUDA libraries",
    Topic.NO_TOOLKIT: "it needs a local CUDA {cuda} toolkit with cuDNN {cudnn}, and none was found",
    Topic.TOOLKIT_TOO_OLD: "it needs CUDA {wanted} or later, and the toolkit at {root} is {cuda}",
    Topic.TOOLKIT_NOT_EXACT: "it needs CUDA {wanted}, and the toolkit at {root} is {cuda}",
    Topic.TOOLKIT_TOLERATED: "it was built for CUDA {wanted}, and the toolkit at {root} is {cuda}",
    Topic.TOOLKIT_LACKS: "the toolkit at {root} lacks {parts}",
    Topic.TOOLKIT_HAS_NO_PTXAS: "the toolkit at {root} has no ptxas",
    Topic.TOOL_NOT_FOUND: "XLA does not look in {root} for its {tool}",
    Topic.RULE_BROKEN: "{why}",
    Topic.CUDNN_MISSING: "it needs cuDNN {wanted} or a later {major}.x, and {cudnn} is missing",
    Topic.CUDNN_UNSUITED: "it needs cuDNN {wanted} or a later {major}.x, and {cudnn} is {version}",
    Topic.CUDNN_REFUSED: "{cudnn} is {version}: {why}",
    Topic.CUDNN_LACKS_GPU: "{cudnn} is {version}, and {why}",
    Topic.PTXAS_BEFORE_GPU: "{ptxas} is from CUDA {cuda}, and a GPU of capability {capability} needs {wanted}",
    Topic.PTXAS_DROPPED_GPU: "{ptxas} is from CUDA {cuda}, too new to compile for a GPU of capability {capability}",
    Topic.PTXAS_BEFORE_BUILD: "{ptxas} is from CUDA {cuda}, older than the {wanted} this build needs",
    Topic.PTXAS_MAY_BE_OLD: "{ptxas} is from CUDA {cuda}; this release may need {wanted}",
    Topic.PTXAS_PAST_DRIVER: "{ptxas} is from CUDA {cuda}, and the driver cannot run code from past CUDA {major}",
    Topic.PTXAS_PAST_BUILD: "{ptxas} is from CUDA {cuda}, so its code will need a driver for CUDA {major}",
    Topic.LIBRARY_SHADOWED: "{variable} puts {path} ({title} {version}) ahead of pip's {wheel}, and {wanted} is needed",
    # Objections: AMD's GPUs and TPUs.
    Topic.NO_CODE_FOR_GFX: "{plugin} has no code for {gfx}",
    Topic.XLA_IGNORES_GFX: "the XLA in {plugin} does not accept {gfx}",
    Topic.NO_ROCM: "{plugin} needs ROCm {wanted}, and none was found",
    Topic.ROCM_UNKNOWN: "{plugin} needs ROCm {wanted}, and the target's version is unknown",
    Topic.ROCM_LACKS: "{plugin}, built for ROCm {wanted}, needs {sonames}, which {rocm} lacks",
    Topic.ROCM_UNSUITED: "{plugin} needs ROCm {wanted} or a later {major}.x, and the target has {rocm}",
    Topic.ROCM_OF_OTHER_MAJOR: "{plugin} was built for ROCm {wanted}, and the target has {rocm}",
    Topic.ROCM_OFF_PATH: "the loader does not find {rocm} unless {folder} is on LD_LIBRARY_PATH",
    Topic.NO_ROCM_FROM_PIP: "{plugin} cannot have its ROCm brought by pip",
    Topic.ROCM_NOT_ON_OFFER: "{plugin} needs {requirement}, which is on AMD's own index",
    Topic.LATER_LIBTPU: "it asks for {requirement}, and a later libtpu may not work with it",
    Topic.LIBTPU_UNKNOWN: "it is not known which libtpu {jax} needs",
    Topic.NIGHTLY_NOT_ON_OFFER: "{jax} needs {requirement}, which is only on the page that -f {page} adds",
    # The reasons for a plan.
    Topic.CPU_ASKED_FOR: "The CPU build was asked for.",
    Topic.VENDOR_ASKED_FOR: "Another vendor's plugin was asked for, so only the CPU is tested.",
    Topic.KEEPS_ITS_KIND: (
        "No {device} is in sight, so the installed {kind} build keeps its kind; --cpu would replace it."
    ),
    Topic.BASE_IMAGE: "No GPU is in sight, but this is a CUDA {cuda} base image.",
    Topic.JAX_FROM_PLACE: "{jax} comes from the place you named.",
    Topic.JAX_STAYS: "The installed {jax} can work, so it stays.",
    Topic.OLDER_JAX_STAYS: "The installed {jax} can work, so it stays; -U looks for a newer one.",
    Topic.JAX_IS_NEWEST: "{jax} is the newest release.",
    Topic.JAX_WAS_NEWEST: "{jax} is the newest release from before {day}.",
    Topic.NEWEST_RULED_OUT: "Not {jax}: {needs}.",
    Topic.NEWEST_HAS_NO_BUILD: "Not {jax}: no {backend} build of it is on offer.",
    Topic.NOT_THIS_OPTION: "Not {option}: {objections}.",
    Topic.NOT_THIS_MAJOR: "Not CUDA {major}: {objections:; }.",
    Topic.USES_TOOLKIT: "The libraries come from CUDA {cuda} and cuDNN {cudnn} at {root}, not from pip.",
    Topic.COULD_USE_TOOLKIT: "--libs local would use {root} with {jax}, and spare most of the download.",
    Topic.PLUGIN_STANDS_IN: "Without the page of +cuda wheels, the plugin wheels of this release stand in for them.",
    Topic.ADDED_FOR_THE_CODE: "{requirement} is added: {why}.",
    Topic.AS_OF_THE_PROJECT: "The program failed with later packages, so all are from before {day}.",
    Topic.PIN_HELD: "{name} {version}: {why}.",
    Topic.PIN_HELD_ON_REPORTS: "{name} {version}: {why} (reported, not reproduced: {source}).",
    Topic.REINSTALLED_FOR_DAMAGE: "{name} is reinstalled: {path} is missing or not its own.",
    Topic.REINSTALLED_FOR_TWIN: "{name} is reinstalled: its files are mixed with another copy's.",
    Topic.LIBRARIES_HELD: "Later releases of {names} do not fit jax {jax}.",
    Topic.LIBRARIES_MOVED: "The installed {libraries} would not fit jax {jax}, and must move with it.",
    Topic.SCIPY_ADDED: "jax {jax} no longer brings SciPy, which many libraries import without saying so.",
    Topic.USES_ROCM: "The libraries come from {rocm}.",
    Topic.USES_PIPS_ROCM: "The libraries come from AMD's ROCm packages, through pip.",
    Topic.ONLY_HALF_A_PLUGIN: "{plugin} is on offer, but not the {pjrt} that it needs.",
    Topic.LIBTPU_REPLACED: "{dist} is replaced: {need}.",
    Topic.PLUGIN_REMOVED: "The {kind} build goes, since an environment holds one kind.",
    # Warnings and notices.
    Topic.NO_GPU_FOUND: (
        "No NVIDIA GPU was found, so this is the CPU build of JAX.\n"
        "For a GPU that is not visible from here (an image build, a cluster), add --cuda 12 or --cuda 13."
    ),
    Topic.CUDA_IS_FOR_LINUX: "JAX has CUDA builds for Linux only (see --cuda), so this is the CPU build.",
    Topic.EXTRA_READ_AS_GPU: "jaxfix does not know jax[{extra}], and read it as a request for a GPU build.",
    Topic.EXTRA_UNKNOWN: "jaxfix does not know jax[{extra}], and takes what its metadata says.",
    Topic.CPU_OVERRIDES: "A {kind} build of JAX is among the requirements, but the CPU build was asked for.",
    Topic.CUDA_OVERRIDES: "--cuda {major} overrides the CUDA major in the requirements.",
    Topic.GOING_AHEAD: "{problem} Going ahead, as --allow {cause} asks.",
    Topic.OTHER_ACCELERATOR: "This is a {kind} build, which leaves {other} hardware idle. 'jax[{extra}]' is for that.",
    Topic.ACCELERATOR_LEFT_OUT: "A {other} build is among the requirements too, but this one is for {kind}.",
    Topic.IDLE_PLUGIN_STAYS: "{dist} is left in place, though it cannot work here. --cpu removes it.",
    Topic.JAX_GOES_BACK: "The installed {jax} is given up for an older one that has a {kind} build. --cpu avoids that.",
    Topic.TPU_NOT_EXPOSED: "This container sees a TPU, but has no device file for it. Start it with `--privileged`.",
    Topic.CPU_WOULD_DO: "To do without the {kind} build, run `jaxfix install --cpu`.",
    Topic.NOT_SERVED: "No {kind} build can work here. {why}",
    Topic.CPU_IN_ITS_PLACE: "{why}\nSo this is the CPU build of JAX. Add --cpu to take it without this notice.",
    Topic.METAL_IS_ABANDONED: (
        "jax-metal has had no release since October 2024, and fails with a jax after {jax}. JAX's maintainers advise "
        "against it, and the smoke test covers only the CPU."
    ),
    Topic.EXTRA_BRINGS_NOTHING: "{package} has no extra named {extra}, or an empty one, so it brings nothing.",
    Topic.ROCM_IS_A_GUESS: "The target's ROCm is unknown, and {plugin} needs {wanted}. --rocm VERSION declares it.",
    Topic.GFX_IS_A_GUESS: "The AMD GPU is unknown, and {plugin} serves only {gpus}. --gpu NAME declares it.",
    Topic.PLUGIN_UNAUDITED: "{plugin} is not in jaxfix's table, so what it needs is a guess.",
    Topic.BUILT_FOR_LATER_ROCM: (
        "{plugin} was built for ROCm {wanted}. {rocm} has every library that it links, but may lack a function."
    ),
    Topic.INTEGRATED_GPU: (
        "The integrated GPU ({gfx}) is left out of the plan, but JAX may still pick it. "
        "`export ROCR_VISIBLE_DEVICES={indices:,}` prevents that."
    ),
    Topic.GFX_OVERRIDDEN: "HSA_OVERRIDE_GFX_VERSION makes the GPU pass for {gfx}. Every program will need it too.",
    Topic.AMD_UNUSABLE: "JAX cannot use this machine's AMD GPU yet. {problem}",
    Topic.AMD_NOT_DESCRIBED: "It is not known which AMD GPU or which ROCm the machine has.",
    Topic.GPUS_HIDDEN: "CUDA_VISIBLE_DEVICES hides every GPU; the plan is for the hidden ones.",
    Topic.GPU_UNAUDITED: "A GPU of capability {capability} is newer than jaxfix's rules; trying the newest jax.",
    Topic.DESPITE: "{option}: {objection}.",
    Topic.JAX_UNAUDITED: "{jax} is newer than jaxfix's rules, so it is unaudited and planned from its own metadata.",
    Topic.BREAKS_MORE: "This also breaks the requirements of {packages}.",
    Topic.PINS_MOVED: "--relax moved your pins: {moves:, }.",
    Topic.PINS_OF_SOURCE_MOVED: "--relax moved pins of {source}: {moves:, }. No file was edited.",
    Topic.HASHES_DROPPED: (
        "Your hashes do not cover {names}. These are checked only against the index; the other hashes still hold."
    ),
    Topic.TRY_CODE: "Code for the pinned jax may use names that this one lacks. --code PATH lists them.",
    Topic.PROJECT_LEFT_OUT: (
        "The file holds what {projects} requires, with the pins moved. Install the project itself with --no-deps."
    ),
    Topic.FILE_NEEDS_NO_DEPS: (
        "These versions go against what {packages} declares. `pip install --no-deps -r FILE` installs them as they are."
    ),
    Topic.FILE_HAS_OVERRIDES: "What packages ask of {names} is overridden. If pip objects to that, add --no-deps.",
    Topic.PIN_WAS_MOVED: "{project} asks for {requirements}, which --relax overruled.",
    Topic.PART_MAY_FAIL: "{why}, so a part of it may fail with jax {installed}.",
    Topic.CODE_NEEDS_EDITING: "Your code needs editing for {release}: {why}.",
    Topic.UNDECLARED: (
        "Nothing installs these imports: {imports:; }. If they are needed, check that these are the right packages, "
        "and run `{command}`."
    ),
    Topic.IMPORT_AT: "{module} ({where})",
    Topic.CODE_UNPARSED: "The jax names in {files} were left out: this Python cannot read that code.",
    Topic.CODE_TOO_LARGE: (
        "{files}: not read, since the limit is {script} MiB of code in a file, or a notebook of {notebook} MiB."
    ),
    Topic.CODE_CUT_SHORT: "Not all the code was read: the limit is {size} MiB that mention jax, among {paths} files.",
    Topic.NEWER_THAN_THE_DATE: "The GPU needs releases that had not come out before {day}: {releases}.",
    Topic.DATE_MOVED: (
        "No JAX from before {day} can use this GPU, so every package is taken from before {later} instead."
    ),
    Topic.INSTALLED_AFTER_THE_DATE: "{release} is installed and stays, though it is not from before {day}.",
    Topic.NO_DATE: "The index gives no date for {releases}, which may be from after the cut-off.",
    Topic.TRYING_AGAIN: "{library} failed ({error}). Trying again with {changes}.",
    Topic.TRY: "Try {number} of at most {limit}, with {versions}: {ending}",
    Topic.LINE_FAILS: "{place}: {error}",
    Topic.PINS_IN_THE_WAY: "The request pins {names}. With --relax, pins may move.",
    Topic.NOTHING_ELSE_FITS: "No other versions could be made to work, so the first plan stands.",
    Topic.KEPT_AS_ASKED: "The new packages stay, as --keep asks.",
    Topic.KEPT_AS_NOTHING_IS_LOST: "The new packages stay for `jaxfix doctor` to examine, since they replaced nothing.",
    Topic.KEPT_AS_FAULT_IS_OUTSIDE: "The new packages stay, since the fault lies outside them.",
    Topic.YANKED: "{release} was yanked by its authors.",
    Topic.JAX_SHADOWED: (
        "Python finds {path} before this environment's copy. Remove it, or take its folder off PYTHONPATH."
    ),
    Topic.COPY_OUTSIDE: "{dist} lies outside this environment, at {path}; the new one wins only if it comes first.",
    Topic.PLUGIN_OUTSIDE: "{dist} lies outside this environment, so it cannot be removed, and JAX will load it.",
    Topic.VENDOR_PLUGIN_STAYS: "{dist} is left as it is, and may not suit {jaxlib}. Name its extra to move both.",
    Topic.LEFTOVERS: "An interrupted pip left {paths}. These can be deleted.",
    Topic.MAJOR_IS_A_GUESS: "CUDA {major} is newer than jaxfix's rules: the drivers and GPUs it needs are a guess.",
    Topic.BUILD_IS_A_GUESS: "What {jaxlib} needs is known from {source}.",
    Topic.GPU_IS_A_GUESS: (
        "Support for a GPU of capability {capability} is not certain (reported, not reproduced: {source})."
    ),
    Topic.TOOLKIT_OFF_PATH: "The loader does not find {root} by itself; start programs with " + _RUN + ".",
    Topic.CUDNN_MAY_LACK_GPU: "The GPU is unknown, and {why}. For such a GPU, give --gpu or --libs pip.",
    Topic.NEEDS_RUN: "{objection}. Start programs with " + _RUN + ", which puts that right.",
    Topic.PRELOAD_NEEDS_RUN: "{objection}. Start programs with `jaxfix run -- COMMAND`: --persist cannot undo that.",
    Topic.DRIVER_OFF_PATH: "The loader does not find the driver in {folder} by itself; start programs with "
    + _RUN
    + ".",
    Topic.TOOLKIT_LACKS_NCCL: "{root} has no NCCL, which a program needs to use several GPUs. --libs pip brings it.",
    Topic.DRIVER_UNUSABLE: "JAX cannot use this machine's GPU yet. {problem}",
    Topic.BUILT_BEFORE_GPU: (
        "{jaxlib} was built before there was {gpu}. Only the need for CUDA {cuda} is documented, so it may not work."
    ),
    Topic.SLOW_ON_HOPPER: "jaxlib before {jaxlib} has no code for Hopper, so a program's first step can take minutes.",
    Topic.RESTS_ON_PERSIST: (
        "{jaxlib} finds pip's CUDA libraries only through `jaxfix run --persist`, and that is unproved on a GPU."
    ),
    Topic.TRYING_PIPS_LIBRARIES: "The local CUDA failed the test ({evidence}). Trying again with pip's libraries.",
    Topic.NO_DEPS_LEAVES_OUT: "--no-deps leaves out {names}, so JAX may not work.",
    Topic.BREAKS_PACKAGE: "{dist} needs {requirement}, and this installs {coming}.",
    Topic.PLANNED_WITHOUT: "Offline, the needs of {requirements} are not known, so the plan may lack packages.",
    Topic.FELL_BACK_ON_PLUGIN: "The +cuda wheel could not be fetched, so the plugin of jax {version} stands in for it.",
    Topic.FELL_BACK_ON_JAXLIB: "The +cuda wheel could not be fetched, so jaxlib {version} is used in its place.",
    # Refusals.
    Topic.NO_JAX_WORKS: "No JAX can work here. The nearest is {miss}",
    Topic.CANNOT_BE_MET: "The requirements cannot be met: {why}.",
    Topic.THE_NEAREST_IS: "The nearest is {miss}",
    Topic.NEAREST_MISS: "{option}: {objections}.",
    Topic.NO_BUILD_ON_OFFER: "No {kind} build of JAX is on offer.",
    Topic.NO_MATCH_ON_OFFER: "No {kind} build of JAX is on offer that matches {requirements}.",
    Topic.PINS_CLASH: "{requirements} do not go together.",
    Topic.PIN_OF_A_PROJECT_CLASHES: "{by} needs {theirs}, which does not go with {other}.",
    Topic.AFTER_THE_DATE: "Only releases from before {day} count.",
    Topic.JAXLIB_ARCHIVED: "The index no longer has its jaxlib. JAX keeps old ones at --extra-index-url {archive}",
    Topic.JAXLIB_RULED_OUT: "{jax} needs jaxlib{accepted}, which rules out {jaxlib}.",
    Topic.MIXED_MACHINES: "No one set of wheels serves both {kinds}.",
    Topic.TWO_MAJORS: "The requirements name {kind} {majors}, but an environment can hold one.",
    Topic.NO_AVX: "This CPU lacks AVX, which every jaxlib wheel needs.",
    Topic.NATIVE_WINDOWS: "JAX has no CUDA build for native Windows.",
    Topic.MACOS: "JAX has no CUDA build for macOS.",
    Topic.DEAD_DRIVER: "This machine has NVIDIA hardware that cannot be used.",
    Topic.LOGIN_NODE: "This looks like a cluster's login node: it has a job scheduler and no GPU.",
    Topic.JETSON: "JAX's ARM wheels hold no code for this Jetson's GPU.",
    Topic.CONDA_OWNS_JAX: "conda owns {packages} here, and pip must not overwrite or mix with its files.",
    Topic.FILE_UNSUITABLE: "{files} does not suit the target: {reason:file}",
    Topic.FILE_LACKS_HASHES: "it has hashes, but none for {names}.",
    Topic.FILE_LACKS_PINS: "it does not pin {pins}.",
    Topic.FILE_LACKS_MANY_PINS: "it does not pin {pins} and more.",
    Topic.FILE_OF_OTHER_KIND: "it is for {kind}, and the target needs a build for {other}.",
    Topic.FILE_HAS_SURPLUS: "it names {name}.",
    Topic.ONLY_FOR_LINUX: "JAX has {kind} builds for Linux only.",
    Topic.NO_SUCH_EXTRA: "No jax is known to have an extra named {extra}, so it would bring no accelerator.",
    # Ways forward.
    Topic.SEPARATE_ENVIRONMENTS: "Make an environment for each kind of machine.",
    Topic.CHOOSE_A_MAJOR: "Remove one, or choose with --cuda.",
    Topic.USE_WSL: "Run jaxfix inside WSL2 (`wsl --install`) to use the GPU, or add --cpu for the CPU build.",
    Topic.USE_CPU_ON_MACOS: "Add --cpu for the CPU build. For a Linux target, use `jaxfix requirements --cuda 12`.",
    Topic.MEND_OR_DECLARE: "{remedy} To install before that, " + _DECLARE,
    Topic.DESCRIBE_A_NODE: "Run `jaxfix detect --json > node.json` on a GPU node, then " + _DECLARE,
    Topic.USE_JETPACK_BUILD: "Use a JAX built for JetPack (a vendor container or a source build), or add --cpu.",
    Topic.REMOVE_FROM_CONDA: "Run `conda remove --force {packages: }`, then this command again.",
    Topic.WRITE_FILE_AGAIN: "Write it again: run `jaxfix requirements -o FILE` with the same target.",
    Topic.EDIT_THIS_LINE: "The line to edit is {place}: {line}",
    Topic.LEAVE_ONE_OUT: "Leave out one of the packages that clash, or give each its own environment.",
    Topic.CHECK_THE_INDEX: (
        "Check the versions and the index that pip uses. `jaxfix refresh` rereads it; -f DIR adds your own wheels."
    ),
    Topic.FILL_A_FOLDER: "With no index, only -f folders count: fill one with `jaxfix download -d DIR`.",
    Topic.UV_CONFIGURED: "uv also follows {files}; UV_NO_CONFIG=1 or --installer pip does without them.",
    Topic.DO_WITHOUT_THE_DATE: (
        "Pin each with ==, use an index that gives upload times, or leave the date out. "
        "`--exclude-newer false` overrules the date of a project or of uv."
    ),
    Topic.IF_ONLY_A_MIRROR: (
        "If it is a project's mirror, and holds nothing private, --ignore-project-indexes takes pip's in its place."
    ),
    Topic.OWN_SOURCES: "The project's files or uv's settings send packages to {urls}, which may lack a release.",
    Topic.TRY_REFRESH: "If the release is very new, run `jaxfix refresh`.",
    Topic.ADVICE_CUT_SHORT: "The search for a way forward was cut short. With --relax, it goes on to the end.",
    Topic.TRY_ALLOW: "If this limit is wrong, --allow {cause} lifts it.",
    Topic.WOULD_ALLOW: "{change} would allow {option}.",
    Topic.WITH_CPU: "--cpu",
    Topic.WITH_PERSIST: "--persist, with pip's libraries in place of a toolkit (unproved on a GPU),",
    Topic.WITH_LIBS: "--libs {libs}",
    Topic.WITH_CUDA: "--cuda {major}",
    Topic.WITH_LEGACY_INDEX: "A reachable --legacy-index",
    Topic.WITH_MOVES: "Moving {pins} with --relax ({moves:, })",
    Topic.WITH_PYTHON_AND_MOVES: "No jax for this Python will do. Python {python} with --relax ({moves:, })",
    Topic.WITHOUT_NEIGHBOUR: "Leaving out {neighbour}, or a separate environment,",
    Topic.NEAREST_PAIR: "{library} works with jax {jax}: ask for {requirement} instead.",
    Topic.NAME_THE_LIBRARY: "Naming {name} in the command lets it move with jax.",
    Topic.WITH_TOOLKIT: "A local CUDA {cuda} with cuDNN {cudnn}",
    Topic.WITH_ONE_GPU: "Serving one kind of GPU (--gpu {capability})",
    Topic.WITH_PYTHON: "Python {python}",
    Topic.WITH_DATE: "--uploaded-prior-to {day}, in place of your date,",
    Topic.WITH_DRIVER: "Driver {branch} or later",
    Topic.WITH_GLIBC: "A container with glibc {wanted} in place of {present}",
    Topic.WITH_ROCM: "A complete ROCm {version}",
    Topic.KEEP_ONE: "Remove one of them.",
    Topic.ASK_FOR_IT_TOO: "Moving pins takes 'jax[{extra}]' in the command too.",
    Topic.ASK_ALL_THE_SAME: "Asking for 'jax[{extra}]' installs it all the same.",
    Topic.TRY_AMD_INDEX: "With AMD's index (--extra-index-url {index}), pip can bring ROCm too, from jax 0.12.1.",
    Topic.WITH_GFX_OVERRIDE: "`export HSA_OVERRIDE_GFX_VERSION={value}`, which AMD does not support,",
    Topic.USE_CPU_OFF_LINUX: "Add --cpu for the CPU build. For a Linux target, use `jaxfix requirements`.",
    Topic.NAME_THE_PLUGIN: "Ask for the plugin by its own name, such as jax-metal, or leave the extra out.",
    Topic.DESCRIBE_AGAIN: "Describe it again with `jaxfix detect --json`, or declare them with --gpu and --rocm.",
}
