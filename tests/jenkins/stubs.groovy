// As much of Jenkins and its plugins as Varroa's scripts touch. Each "package" line starts a file of its own.
package hudson

class ExtensionList<T> extends AbstractList<T> {
    private final List<T> extensions = []
    T get(int index) { extensions[index] }
    int size() { extensions.size() }
    void add(int index, T extension) { extensions.add(index, extension) }
    boolean remove(Object extension) { extensions.remove(extension) }
}

package hudson.model

class Label {}

class Node {
    String nodeName, labelString
}

class Item {
    String name, description
    Item parent
    String getFullName() { parent ? parent.fullName + '/' + name : name }
    void save() {}
}

class User {
    static Map<String, User> all = [:]
    private final Map<Class, Object> held = [:]
    static User getById(String id, boolean create) { all[id] }
    void addProperty(Object property) { held[property.getClass()] = property }
    Object getProperty(Class type) { held[type] }
    void save() {}
}

package hudson.model

class Queue {
    static interface Task {
        Task getOwnerTask()
    }
    static interface FlyweightTask extends Task {}
    static class Item {
        public Task task
        Label assignedLabel
    }
    static class BuildableItem extends Item {}
}

package hudson.model.queue

import hudson.ExtensionList
import hudson.model.Item
import hudson.model.Node
import hudson.model.Queue

abstract class CauseOfBlockage {
    abstract String getShortDescription()
}

abstract class QueueTaskDispatcher {
    private static final ExtensionList<QueueTaskDispatcher> ALL = new ExtensionList<>()
    static ExtensionList<QueueTaskDispatcher> all() { ALL }
    CauseOfBlockage canTake(Node node, Queue.BuildableItem item) { null }
    CauseOfBlockage canRun(Queue.Item item) { null }
}

class Tasks {
    static Item getItemOf(Queue.Task task) {
        task instanceof Item ? task : task.ownerTask.is(task) ? null : getItemOf(task.ownerTask)
    }
}

package com.cloudbees.hudson.plugins.folder

import hudson.model.Item

class Folder extends Item {
    private final List<Item> children = []
    private final List folderProperties = []
    Collection<Item> getItems() { children }
    Item getItem(String name) { children.find { it.name == name } }
    List getProperties() { folderProperties }
    void addProperty(Object property) { folderProperties << property }
    void renameTo(String newName) { name = newName }
    Item createProject(Class type, String name) {
        assert getItem(name) == null
        children << type.newInstance(name: name, parent: this.name ? this : null)
        children.last()
    }
}

package jenkins.model

import com.cloudbees.hudson.plugins.folder.Folder
import hudson.model.Item
import hudson.model.Label
import hudson.model.User

class Jenkins {
    private static final Jenkins INSTANCE = new Jenkins()
    private final Folder root = new Folder()
    final Label selfLabel = new Label()
    final pluginManager = [uberClassLoader: Jenkins.classLoader]
    final securityRealm = new Expando(createAccount: { String id, String password -> User.all[id] = new User() })
    static Jenkins get() { INSTANCE }
    Collection<Item> getItems() { root.items }
    Item getItem(String name) { root.getItem(name) }
    Item createProject(Class type, String name) { root.createProject(type, name) }
}

package jenkins.security

class ApiTokenProperty {
    final List<String> tokens = []
    String addFixedNewToken(String name, String value) {
        assert value ==~ /11[0-9a-f]{32}/
        tokens << value
    }
}

package org.jenkinsci.plugins.workflow.cps

class CpsFlowDefinition {
    final String script
    final boolean sandbox
    CpsFlowDefinition(String script, boolean sandbox) {
        this.script = script
        this.sandbox = sandbox
    }
}

package org.jenkinsci.plugins.workflow.job

import hudson.model.Item
import hudson.model.Queue

class WorkflowJob extends Item implements Queue.FlyweightTask {
    def definition
    boolean disabled
    Queue.Task getOwnerTask() { this }
}

package org.csanchez.jenkins.plugins.kubernetes

class KubernetesSlave extends hudson.model.Node {
    String cloudName
}

class KubernetesFolderProperty {
    Set<String> permittedClouds
}
