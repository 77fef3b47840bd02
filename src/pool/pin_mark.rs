//! Counts a connection as pinned, in its pool and under `host_max`.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::tenant::Tenant;
use crate::host::cap::Permit;
use crate::host::reserve::{FirstPin, Marker};

pub struct PinMark {
    /// `None` without `host_max`, and then nothing is counted.
    pub marker: Option<Marker>,
    pinned_by: Option<Arc<Tenant>>,
}

impl PinMark {
    pub(super) fn new(permit: Option<&Permit>) -> Self {
        Self { marker: permit.map(Permit::marker), pinned_by: None }
    }

    pub fn set(&mut self, tenant: &Arc<Tenant>) {
        if let (Some(marker), None) = (&self.marker, &self.pinned_by) {
            marker.set_pinned();
            tenant.pinned.fetch_add(1, SeqCst);
            self.pinned_by = Some(tenant.clone());
        }
    }

    /// `set`, for a first pin. False if the connection is kept back from it.
    pub fn try_set(&mut self, tenant: &Arc<Tenant>, insists: bool) -> bool {
        // First, so that of two that try at once, at least one sees the other.
        self.set(tenant);
        let is_admitted = self.admits(tenant, insists);
        if !is_admitted {
            self.clear();
        }
        is_admitted
    }

    pub fn clear(&mut self) {
        if let Some(marker) = &self.marker {
            marker.clear();
        }
        if let Some(tenant) = self.pinned_by.take() {
            tenant.pinned.fetch_sub(1, SeqCst);
        }
    }

    pub(super) fn admits(&self, tenant: &Tenant, insists: bool) -> bool {
        let others = tenant.pinned.load(SeqCst).saturating_sub(self.pinned_by.is_some().into());
        let is_last_of_pool = others > 0 && others + 1 >= tenant.config.max;
        self.marker.as_ref().is_none_or(|marker| marker.admits(FirstPin { is_last_of_pool, insists }))
    }
}
