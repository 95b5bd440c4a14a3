# What the scripts that run .NET programs share. It finds .NET 10, or installs it, and sets DOTNET_ROOT.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
die() { echo "$(basename "$0"): $*" >&2 && exit 1; }

if [[ -z ${DOTNET_ROOT:-} ]] && dotnet --list-sdks 2>/dev/null | grep -q '^10\.'; then
    DOTNET_ROOT=$(dirname "$(realpath "$(command -v dotnet)")")
elif [[ -z ${DOTNET_ROOT:-} ]]; then
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/rootwise
    DOTNET_ROOT=$cache/dotnet/lib/dotnet
    if [[ ! -x $DOTNET_ROOT/dotnet ]]; then
        command -v micromamba >/dev/null || die "install the .NET 10 SDK, and set DOTNET_ROOT or PATH"
        echo "installing conda-forge's dotnet-sdk into $cache/dotnet" >&2
        micromamba create --quiet --yes --root-prefix "$cache/mamba" --prefix "$cache/dotnet" \
            --channel conda-forge dotnet-sdk=10 >&2
    fi
fi
export DOTNET_ROOT DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_EnableDiagnostics=0

newest() { printf '%s\n' "$@" | sort -V | tail -1; }
csc=$(newest "$DOTNET_ROOT"/sdk/10.*/Roslyn/bincore/csc.dll)
[[ -e $csc ]] || die "$DOTNET_ROOT has no SDK of .NET 10"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Sets `csc_arguments` to what compiles these files to OUT, which it also makes ready to run.
prepare_csc() {
    local out=$1 references
    references=$(newest "$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/10.*)/ref/net10.0
    mkdir -p "$(dirname "$out")"
    echo '{"runtimeOptions":{"framework":{"name":"Microsoft.NETCore.App","version":"10.0.0"}}}' >"${out%.dll}.runtimeconfig.json"
    csc_arguments=("$csc" -nologo -noconfig -nostdlib -deterministic -unsafe "-out:$out" "${@:2}")
    for reference in "$references"/*.dll; do csc_arguments+=("-r:$reference"); done
}

# compile OUT ARG..., on the runtime as it is installed.
compile() { prepare_csc "$@" && "$DOTNET_ROOT/dotnet" "${csc_arguments[@]}"; }
