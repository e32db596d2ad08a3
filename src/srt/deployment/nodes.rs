//! The size of a job's whole allocation.

use super::key;
use crate::srt::Deployment;

impl Deployment {
    /// The nodes of the workers, of the services that own some, and of the parts that ask for a dedicated one.
    pub(crate) fn total_nodes(&self) -> i64 {
        let workers = if self.roles.is_empty() { 0 } else { self.worker_nodes() };
        let services = self.services().filter(|service| service.is_enabled());
        let pools = services.filter_map(|service| service.fields.get(key::NODES).integer());
        let parts = [self.dedicated_discovery(), self.dedicated_frontend(), self.dedicated_client()];
        let mut dedicated = parts.iter().flatten().count() as i64;
        if self.get(key::CLIENT_WITH_FRONTEND).boolean() != Some(false) {
            dedicated = dedicated.min(1);
        }
        pools.fold(workers.saturating_add(dedicated), i64::saturating_add)
    }
}
