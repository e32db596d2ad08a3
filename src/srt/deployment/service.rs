//! The `services` of schema 2, and the settings of schema 1 that became services.

use super::{Field, key};
use crate::srt::{Common, Deployment};

#[derive(Clone, Copy)]
pub(crate) struct Service<'a> {
    pub(crate) fields: Field<'a>,
    pub(crate) name: Field<'a>,
    pub(crate) kind: &'a str,
}

impl Service<'_> {
    pub(crate) fn is_enabled(self) -> bool {
        self.fields.get(key::ENABLED).boolean() != Some(false)
    }

    pub(crate) fn is_dedicated(self) -> bool {
        self.fields.get(key::NODE).text() == Some("dedicated")
    }

    /// etcd or NATS, through which Dynamo's parts find each other.
    pub(crate) fn is_discovery(self) -> bool {
        matches!(self.kind, "etcd" | "nats") && self.is_enabled()
    }

    pub(crate) fn is_mooncake_master(self) -> bool {
        self.kind == "mooncake-master" && self.is_enabled()
    }
}

impl Common {
    pub(crate) fn services(&self) -> impl Iterator<Item = Service<'_>> + Clone {
        self.get(key::SERVICES).items().map(|fields| Service {
            fields,
            name: fields.get(key::SERVICE_NAME),
            kind: fields.get(key::TYPE).text().unwrap_or("generic"),
        })
    }

    /// The field that starts a Mooncake master, if one does.
    pub(crate) fn mooncake_master(&self) -> Option<Field<'_>> {
        let service = || self.services().find(|it| it.is_mooncake_master()).map(|it| it.fields.get(key::TYPE));
        Some(self.get(key::MOONCAKE_STORE)).filter(|store| store.is_set()).or_else(service)
    }

    /// The field that gives etcd and NATS a node of their own, if one does.
    pub(crate) fn dedicated_discovery(&self) -> Option<Field<'_>> {
        let service = || self.services().find(|it| it.is_discovery() && it.is_dedicated());
        Some(self.get(key::DEDICATED_INFRA))
            .filter(|it| it.is_true())
            .or_else(|| Some(service()?.fields.get(key::NODE)))
    }

    /// The field that gives the frontend a node of its own, if one does.
    pub(crate) fn dedicated_frontend(&self) -> Option<Field<'_>> {
        dedicated(self.get(key::DEDICATED_FRONTEND), self.get(key::FRONTEND_PLACEMENT))
    }

    pub(crate) fn dedicated_client(&self) -> Option<Field<'_>> {
        dedicated(self.get(key::DEDICATED_CLIENT), self.get(key::CLIENT_PLACEMENT))
    }
}

impl Deployment {
    /// The field that runs a Dynamo sidecar beside the workers, if one does.
    pub(crate) fn sidecar(&self) -> Option<Field<'_>> {
        let in_roles = self.roles.iter().map(|role| self.get_in_role(role.kind, key::SIDECAR));
        [self.get(key::DYNAMO_SIDECAR)].into_iter().chain(in_roles).find(|field| field.is_true())
    }
}

fn dedicated<'a>(switch: Field<'a>, placement: Field<'a>) -> Option<Field<'a>> {
    if switch.is_true() { Some(switch) } else { Some(placement).filter(|it| it.text() == Some("dedicated")) }
}
