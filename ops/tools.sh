# shellcheck shell=bash
# Finds and installs what building and testing need. The other scripts here source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
# Downloaded tools live with the build output, so that removing it removes them.
tools=$target/tools
PATH=$PATH:$HOME/.cargo/bin:$tools/rust/bin

say() { printf '%s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }
is_mac() { [ "$(uname -s)" = Darwin ]; }

fail() {
    say "error: $1"
    say "hint: $2"
    exit 1
}

# Asks on a terminal. Without one there is nobody to ask, and the answer is yes.
agree() {
    local answer
    if [ -t 0 ] && [ -t 2 ]; then
        read -r -p "$1 [Y/n] " answer || return 1
        [[ $answer =~ ^([Yy].*)?$ ]]
    else
        say "$1 Yes, since there is no terminal."
    fi
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif have sudo && [ -t 0 ]; then
        sudo "$@"
    elif have sudo; then
        sudo -n "$@"
    else
        return 1
    fi
}

package_manager() {
    local manager
    for manager in apt-get dnf pacman zypper brew; do
        have "$manager" && echo "$manager" && return
    done
    echo none
}

# The package that holds a program.
package_of() {
    case $1:$2 in
    apt-get:cc) echo build-essential ;;
    conda:cc) echo c-compiler ;;
    *:cc) echo gcc ;;
    *:bwrap) echo bubblewrap ;;
    apt-get:Xvfb) echo xvfb ;;
    pacman:Xvfb) echo xorg-server-xvfb ;;
    dnf:Xvfb | zypper:Xvfb) echo xorg-x11-server-Xvfb ;;
    dnf:faketime | zypper:faketime | pacman:faketime) echo libfaketime ;;
    brew:npm) echo node ;;
    conda:npm) echo nodejs ;;
    apt-get:pip3 | dnf:pip3 | zypper:pip3) echo python3-pip ;;
    pacman:pip3) echo python-pip ;;
    conda:pip3) echo pip ;;
    brew:pip3 | brew:python3 | conda:python3 | pacman:python3) echo python ;;
    dnf:initdb | zypper:initdb) echo postgresql-server ;;
    *:initdb | *:psql) echo postgresql ;;
    apt-get:redis-server | conda:redis-server) echo redis-server ;;
    *:redis-server) echo redis ;;
    apt-get:ssh-keygen) echo openssh-client ;;
    dnf:ssh-keygen) echo openssh-clients ;;
    *:ssh-keygen) echo openssh ;;
    dnf:shellcheck | zypper:shellcheck) echo ShellCheck ;;
    *) echo "$2" ;;
    esac
}

install_with() {
    local manager=$1 program packages=()
    shift
    for program in "$@"; do packages+=("$(package_of "$manager" "$program")"); done
    [ "$manager" != none ] && agree "Install ${packages[*]} with $manager?" || return 1
    case $manager in
    apt-get) as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}" ;;
    dnf | zypper) as_root "$manager" install -y "${packages[@]}" ;;
    pacman) as_root pacman -S --needed --noconfirm "${packages[@]}" ;;
    brew) brew install "${packages[@]}" ;;
    conda) conda_install "$tools/programs" "${packages[@]}" ;;
    esac >&2
}

conda_install() {
    local prefix=$1 verb=create
    shift
    [ -d "$prefix/conda-meta" ] && verb=install
    MAMBA_ROOT_PREFIX=$tools/mamba micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# Installs those of the programs that are missing. A user who may not install system packages gets
# conda-forge's, if micromamba is there. Returns 1 if any is still missing.
provide() {
    local program missing=()
    PATH=$PATH:$tools/programs/bin
    for program in "$@"; do have "$program" || missing+=("$program"); done
    [ ${#missing[@]} = 0 ] && return
    install_with "$(package_manager)" "${missing[@]}" || { have micromamba && install_with conda "${missing[@]}"; }
}

need() {
    provide "$@" || fail "these are needed, and not all could be installed: $*" "install them with your package manager, and run this again"
}

# Debian and Homebrew keep the server's programs off PATH.
need_postgres() {
    local directory
    for directory in /usr/lib/postgresql/*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin; do
        [ ! -x "$directory/initdb" ] || PATH=$PATH:$directory
    done
    need initdb
}

rust_version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")

rust_is_recent() {
    local found
    found=$(rustc --version 2>/dev/null | cut -d' ' -f2)
    [ -n "$found" ] && [ "$(printf '%s\n' "$rust_version" "$found" | sort -t. -k1,1n -k2,2n | head -n 1)" = "$rust_version" ]
}

install_rust() {
    if have rustup; then
        # Beside the default toolchain, which stays as it is.
        rustup run "$rust_version" rustc --version >/dev/null 2>&1 ||
            { agree "Install Rust $rust_version with rustup?" && rustup toolchain install "$rust_version" >&2; } || return 1
        export RUSTUP_TOOLCHAIN=$rust_version
    elif have micromamba; then
        agree "Install Rust from conda-forge, into $tools?" && conda_install "$tools/rust" "rust=1.96"
    else
        need curl
        agree "Install Rust with rustup, into ~/.cargo?" &&
            curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
    fi
}

need_build_tools() {
    if is_mac && ! xcode-select -p >/dev/null 2>&1; then
        fail "Apple's command line tools are missing" "run xcode-select --install, and then this again"
    fi
    need git cc
    rust_is_recent && return
    if [ -x "$tools/rust/bin/rustc" ] || install_rust; then
        PATH=$tools/rust/bin:$HOME/.cargo/bin:$PATH
    fi
    rust_is_recent || fail "Rust $rust_version or later is needed" "install it from https://rustup.rs, and run this again"
}

has_console_libraries() {
    have pkg-config && pkg-config --exists xkbcommon xkbcommon-x11 xcb fontconfig freetype2 &&
        [ "$(PATH=$PATH:/sbin ldconfig -p | grep -Eo 'lib(EGL_mesa|GLESv2|vulkan)\.so' | sort -u | wc -l)" = 3 ]
}

# What the console links on Linux, and a renderer that also works without a graphics card.
need_console_libraries() {
    local manager packages=()
    is_mac || has_console_libraries && return
    manager=$(package_manager)
    case $manager in
    apt-get) packages=(pkg-config libxkbcommon-dev libxkbcommon-x11-dev libxcb1-dev libfontconfig-dev libfreetype-dev
        libegl1 libgles2 libgl1-mesa-dri libvulkan1 fonts-dejavu-core) ;;
    dnf) packages=(pkgconf libxkbcommon-devel libxkbcommon-x11-devel libxcb-devel fontconfig-devel freetype-devel
        mesa-libEGL libglvnd-gles mesa-dri-drivers vulkan-loader) ;;
    pacman) packages=(pkgconf libxkbcommon-x11 libxcb fontconfig freetype2 mesa vulkan-icd-loader) ;;
    esac
    { [ ${#packages[@]} != 0 ] && install_with "$manager" "${packages[@]}" && has_console_libraries; } ||
        fail "the console needs the development files of xkbcommon-x11, xcb, fontconfig and freetype, with EGL, GLES and Vulkan's loader" \
            "install them with your package manager, and run this again"
}
