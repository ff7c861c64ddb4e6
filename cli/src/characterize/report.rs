//! What is reported of one launch.

use serde::{Deserialize, Serialize, Serializer};
use vcl_features::SCHEMA_VERSION;
use vcl_features::dynamic::{Metric, Run, Value};

/// A launch that ran in this process.
pub struct Report {
    pub run: Run,
    /// A generated kernel's statements and profile.
    pub heading: Vec<String>,
    pub host_to_device: u64,
    pub device_to_host: u64,
}

/// Any launch, in a form that a worker process can send.
#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    pub kernel: String,
    /// Its number among all of an application's launches, from 1.
    pub launch: Option<u64>,
    pub heading: Vec<String>,
    pub groups: u64,
    pub groups_run: u64,
    pub metrics: Vec<Measurement>,
    /// Why it has no metrics, or could not be saved.
    pub error: Option<String>,
    pub host_to_device: u64,
    pub device_to_host: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub name: String,
    pub category: String,
    /// The value as AIWC prints it.
    pub text: String,
    exact: Exact,
}

#[derive(Serialize, Deserialize)]
enum Exact {
    Text,
    Count(u64),
    /// The bits of an `f64`, which survive JSON unchanged.
    Real(u64),
}

impl From<Metric> for Measurement {
    fn from(metric: Metric) -> Self {
        Self {
            name: metric.name,
            category: metric.category.to_owned(),
            text: metric.value.to_string(),
            exact: match metric.value {
                Value::Count(count) => Exact::Count(count),
                Value::Real { value, .. } => Exact::Real(value.to_bits()),
                _ => Exact::Text,
            },
        }
    }
}

impl Measurement {
    /// The value, which is null for a ratio to zero.
    pub fn value(&self) -> serde_json::Value {
        match self.exact {
            Exact::Text => self.text.as_str().into(),
            Exact::Count(count) => count.into(),
            Exact::Real(bits) => f64::from_bits(bits).into(),
        }
    }
}

impl From<Run> for Row {
    fn from(run: Run) -> Self {
        Self {
            kernel: run.kernel,
            groups: run.groups,
            groups_run: run.groups_run,
            metrics: run.metrics.into_iter().map(Measurement::from).collect(),
            ..Self::default()
        }
    }
}

impl From<Report> for Row {
    fn from(report: Report) -> Self {
        Self {
            heading: report.heading,
            host_to_device: report.host_to_device,
            device_to_host: report.device_to_host,
            ..report.run.into()
        }
    }
}

impl Row {
    pub fn transfers(&self) -> [(&'static str, u64); 2] {
        [
            ("host to device", self.host_to_device),
            ("device to host", self.device_to_host),
        ]
    }

    /// The launch's entry in the JSON list.
    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Entry<'a> {
            schema: u32,
            kernel: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            launch: Option<u64>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            heading: &'a [String],
            groups: u64,
            groups_run: u64,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<&'a str>,
            #[serde(serialize_with = "by_name")]
            metrics: &'a [Measurement],
            transfers: serde_json::Value,
        }
        Entry {
            schema: SCHEMA_VERSION,
            kernel: &self.kernel,
            launch: self.launch,
            heading: &self.heading,
            groups: self.groups,
            groups_run: self.groups_run,
            error: self.error.as_deref(),
            metrics: &self.metrics,
            transfers: serde_json::json!({
                "host_to_device": self.host_to_device,
                "device_to_host": self.device_to_host,
            }),
        }
    }
}

fn by_name<S: Serializer>(metrics: &[Measurement], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(metrics.iter().map(|metric| (&metric.name, metric.value())))
}
