//! What the table says about one setting.

use super::Form;

/// A row of the table of settings, [`Spec::SETTINGS`](crate::Spec::SETTINGS).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setting {
    /// Its field in [`Spec`](crate::Spec), its keyword in Python, its name in a model file and,
    /// with hyphens, its flag.
    pub name: &'static str,
    /// How users write it.
    pub form: Form,
    /// The models that have it.
    pub scope: Scope,
    /// Whether it may change on a model that has learned rows.
    pub change: Change,
    /// What its flag does. The flag of a switch that is on by default turns it off.
    pub help: &'static str,
}

/// The models that have a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Both [`Rls`](crate::Rls) and [`Regression`](crate::Regression).
    Model,
    /// Only a regression.
    Table,
    /// Only a regression, for which it says what part some columns play.
    Columns,
}

/// Whether a setting may change on a model that has learned rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It shapes what is learned, so models that differ in it neither merge nor resume each other.
    Fixed,
    /// It shapes only what is reported.
    Free,
}

/// Declares the struct of all settings, its defaults, its table and access by name, from one row
/// for each setting.
macro_rules! settings {
    (
        $(#[$about:meta])*
        pub struct $spec:ident {$(
            $(#[$doc:meta])*
            $name:ident: $type:ty = $default:expr =>
                $form:expr, $scope:ident, $change:ident, $help:literal;
        )*}
    ) => {
        $(#[$about])*
        pub struct $spec {
            $($(#[$doc])* pub $name: $type,)*
            /// The names that read like terms, such as `a:b`, but are columns of the table. This is
            /// no setting: a model fills it in from its first table.
            pub own_names: Vec<String>,
            /// No setting either: the penalties that a tuner tries on one fit. `y` then names each target
            /// once for each of them, in turn.
            #[doc(hidden)]
            pub tried: $crate::restricted::Tried,
        }

        impl Default for $spec {
            fn default() -> Self {
                Self { $($name: $default,)* own_names: Vec::new(), tried: Default::default() }
            }
        }

        impl $spec {
            /// Every setting, in the order of the fields.
            pub const SETTINGS: &[Setting] = &[$(Setting {
                name: stringify!($name),
                form: $form,
                scope: Scope::$scope,
                change: Change::$change,
                help: $help,
            }),*];

            /// The value of the setting called `name`, if there is one.
            ///
            /// ```
            /// use leastwise::{SettingValue, Spec};
            ///
            /// assert_eq!(Spec::default().get("guard"), Some(SettingValue::Flag(true)));
            /// ```
            pub fn get(&self, name: &str) -> Option<SettingValue> {
                match name {
                    $(stringify!($name) => Some(self.$name.clone().into()),)*
                    _ => None,
                }
            }

            /// Gives the setting called `name` a value. Its range is checked when a model is made.
            ///
            /// ```
            /// let mut spec = leastwise::Spec::default();
            /// spec.set("half_life", 60.0.into())?;
            /// assert_eq!(spec.half_life, Some(60.0.into()));
            /// # Ok::<(), leastwise::TableError>(())
            /// ```
            ///
            /// # Errors
            /// If there is no such setting, or the value is of another type.
            pub fn set(&mut self, name: &str, value: SettingValue) -> Result<(), TableError> {
                let mistyped = || TableError::Usage(format!("{name} cannot take such a value"));
                match name {
                    $(stringify!($name) => {
                        self.$name = Field::from_value(value).ok_or_else(mistyped)?;
                    })*
                    _ => return Err(TableError::Usage(format!("there is no setting {name:?}"))),
                }
                Ok(())
            }
        }
    };
}
pub(super) use settings;
