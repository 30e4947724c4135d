# packaging/build stages the files, which need no further processing.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none

Name: hpcshim
Version: @VERSION@
Release: 1
Summary: @SUMMARY@
License: MIT
AutoReqProv: no

%description
Linked as sbatch, qsub, mpirun and the like, it reads a TOML profile, builds the
environment, applies the site's submission rules and executes the real command.

%install
cp -a %{staged}/usr %{buildroot}

%files
/usr/bin/hpcshim
/usr/share/hpcshim
/usr/share/bash-completion/completions/hpcshim
/usr/share/fish/vendor_completions.d/hpcshim.fish
/usr/share/zsh/site-functions/_hpcshim
%doc /usr/share/doc/hpcshim
%doc /usr/share/man/man?/*
