//! Jobs in Apptainer and Podman images.
